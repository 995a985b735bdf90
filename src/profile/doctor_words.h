#pragma once

#include "flatout/doctor.h"
#include "profile/forecast.h"

// A diagnosis for people, in the terminal and as a page.

namespace flatout::inline profile {

constexpr const char* kOtherProcesses = "other processes";

// `found` has its bottleneck and its predictions. `cause` takes that share of the run's own time.
std::string verdict_in_words(const Diagnosis& found, Cause cause, double share);
// Of other processes and unsteady timings, where they are worth a word.
std::vector<std::string> doubts_in_words(const Diagnosis& found);

std::string doctor_page(const Diagnosis& found, const std::string& data);

}  // namespace flatout::inline profile
