#pragma once

#include "flatout/doctor.h"
#include "profile/forecast.h"

// A diagnosis for people, in the terminal and as a page.

namespace flatout::inline profile {

std::string verdict_in_words(Cause cause, double share, double images_per_second);

std::string doctor_page(const Diagnosis& found, const std::string& data);

}  // namespace flatout::inline profile
