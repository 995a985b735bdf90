#pragma once

#include "flatout/doctor.h"
#include "profile/forecast.h"

// A diagnosis for people, in the terminal and as a page.

namespace flatout {

std::string verdict_in_words(Cause cause, double share, double images_per_second);
std::string rate_in_words(double images_per_second);
std::string time_in_words(const Stage& stage);
std::string device_in_words(const Diagnosis& found);
std::string trial_in_words(const Trial& trial);
// The words as they would be typed into a shell.
std::string command_line(const std::vector<std::string>& words);

std::string doctor_page(const Diagnosis& found, const std::string& data);

}  // namespace flatout
