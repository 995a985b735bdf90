#include "profile/consultation.h"

#include <algorithm>

#include "profile/model_changes.h"
#include "profile/other_processes.h"
#include "profile/remedies.h"
#include "profile/scratch_folder.h"
#include "profile/staged_examination.h"
#include "recipe/route.h"

namespace flatout::inline profile {
namespace {

// How long a changed step is timed. A machine's speed drifts, but a short run is not worth a long
// wait.
double seconds_to_time(const Workload& estimate, double most) {
  return std::clamp(forecast(estimate).total() / 3, 0.5, most);
}

// Where the network takes little of the time, no other network can help.
bool network_matters(const Course& course) {
  const Forecast run = forecast(course);
  return run.device_seconds > (kLeastGain - 1) * run.total();
}

class Doctor {
 public:
  Doctor(TrainOptions options, int ranks, Observer& observer)
      : options_(std::move(options)), ranks_(ranks), observer_(observer), scratch_(options_) {}

  Consultation run() {
    std::optional<RunInputs> inputs;
    if (may_work_in_stages(options_, ranks_)) {
      std::optional<Device> device(std::in_place, options_.compute, observer_);
      options_.compute = device->options();
      inputs = open_run_inputs(options_, nullptr, device->context());
      device.reset();
      if (std::optional<Backbone> backbone = backbone_for_stages(options_, *inputs, observer_)) {
        examine_stages(std::move(*inputs), std::move(*backbone));
        return found_;
      }
    }
    examine_steps(std::move(inputs));
    return found_;
  }

 private:
  void examine_stages(RunInputs inputs, Backbone backbone) {
    StagedExamination examination(options_, std::move(inputs), scratch_.path(), observer_);

    const ModelInUse model{backbone.first_spec(), true, true};
    const OtherProcesses others;
    found_.course = examination.course_of(options_, std::move(backbone));
    found_.threads = examination.device().context().pool.size();
    add(certain_stages_alone(found_.course));
    add(more_threads(found_.threads));
    add_model_changes(model, [&](TrainOptions changed, bool stand_in) {
      if (stand_in) changed.pretrained = "no";
      return examination.course_of(changed);
    });
    conclude(examination.findings(), others, examination.device());
  }

  void examine_steps(std::optional<RunInputs> inputs) {
    const OtherProcesses others;
    Examination examination(options_, std::move(inputs), scratch_.path(), observer_);
    RunPlan& plan = examination.plan();
    const Workload& work = examination.workload();
    found_.course = {{work}};
    found_.threads = plan.device.context().pool.size() * plan.device.group().place().local_size;
    found_.gradient_bytes = examination.gradient_bytes();
    found_.remedies = find_remedies(examination);
    add(more_threads(found_.threads));
    add_combination(found_.remedies, found_.course);
    confirm_the_best(examination);

    const ModelInUse model{plan.spec, plan.options.pretrained != "no", false, examination.grows()};
    add_model_changes(model, [&](TrainOptions changed, bool stand_in) -> Course {
      const bool in_stages = may_work_in_stages(changed, ranks_);
      changed.compute = plan.options.compute;
      if (stand_in) changed.pretrained = "no";
      if (!in_stages) return {{examination.retimed(work, changed, seconds_to_time(work, 4))}};
      return StagedExamination(changed, plan, scratch_.path(), observer_).course_of(changed);
    });
    conclude(examination.findings(), others, plan.device);
  }

  // Its estimate is pieced together from brief timings, each of one change alone.
  void confirm_the_best(Examination& examination) {
    rank_remedies(found_.remedies, found_.course, 0);
    if (found_.remedies.empty() || !found_.remedies[0].advice.helps) return;
    Remedy& best = found_.remedies[0];
    const Workload estimate = best.applied_to(examination.workload());
    best.measured = {
        {examination.retimed(estimate, best.applied_to(options_), seconds_to_time(estimate, 10))}};
  }

  void add(std::optional<Remedy> remedy) {
    if (remedy) found_.remedies.push_back(std::move(*remedy));
  }

  void add_model_changes(const ModelInUse& model, const CourseTimer& time) {
    if (!network_matters(found_.course)) return;
    for (Remedy& remedy : find_model_changes(options_, model, time)) add(std::move(remedy));
  }

  void conclude(const Diagnosis& findings, const OtherProcesses& others, Device& device) {
    found_.findings = findings;
    found_.findings.other_processes = others.share_of(device.context().pool.size(), device.group());
    rank_remedies(found_.remedies, found_.course, found_.doubt());
  }

  TrainOptions options_;
  int ranks_;
  Observer& observer_;
  ScratchFolder scratch_;
  Consultation found_;
};

}  // namespace

double Consultation::doubt() const {
  // What the forecast leaves out, such as the report and the first step's page faults.
  constexpr double kOwnError = 0.05;
  return kOwnError + findings.unsteadiness + findings.other_processes;
}

Consultation consult(TrainOptions options, int ranks, Observer& observer) {
  return Doctor(std::move(options), ranks, observer).run();
}

}  // namespace flatout::inline profile
