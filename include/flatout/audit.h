#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "flatout/compute.h"
#include "flatout/data.h"
#include "flatout/observer.h"

namespace flatout {

// Each member is the flag or argument of the same name.
struct AuditOptions {
  std::string data;
  std::string out = "audit.html";  // the table is written beside it, as a .csv file
  std::string model;               // whose features are used; empty: a pretrained DINOv2
  std::string img_size;
  ReadOptions reading;
  ComputeOptions compute;
  bool force = false;  // replace files that are not from an earlier audit
};

// Several labels are joined by "|".
struct AuditedImage {
  std::string path;
  std::string label;
  std::string suggested;  // only for a suspect
  double score = 0;  // a suspect's is from 0.5 to 1; an outlier's is its distance from the others
};

struct AuditResult {
  std::int64_t samples = 0;
  std::vector<AuditedImage> suspects;  // likely wrong labels, the worst first
  std::vector<std::vector<AuditedImage>> near_copies;
  std::vector<AuditedImage> outliers;  // the farthest first
  std::string table;                   // the CSV file
  std::vector<SkippedFile> skipped;
};

// Over all parts of the data, in which it changes nothing.
AuditResult audit_data(const AuditOptions& options, Observer& observer);

}  // namespace flatout
