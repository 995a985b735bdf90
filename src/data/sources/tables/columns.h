#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "data/dataset.h"

namespace flatout::inline data {

// The column with the first of `wanted` that is among the titles, ignoring case and separators.
// So `wanted` has neither: "classname" finds "Class_Name".
std::optional<std::size_t> column_titled(const std::vector<std::string>& titles,
                                         std::initializer_list<std::string_view> wanted);
// These serve label tables, pixel tables and Parquet, and tell a header from a first row.
std::optional<std::size_t> label_title_in(const std::vector<std::string>& titles);
std::optional<std::size_t> split_title_in(const std::vector<std::string>& titles);

// The column that a flag means by a title or by a number from 1. There is a title, perhaps empty,
// for every column.
std::optional<std::size_t> column_called(const std::vector<std::string>& titles,
                                         std::string_view given);

// The same, rejecting a flag that means none, with a list of the columns.
std::size_t require_column(const std::vector<std::string>& titles, std::string_view given,
                           std::string_view flag, const std::string& table);

// The one that --group-column means. Only held-out data may lack it.
std::optional<std::size_t> group_column_of(const std::vector<std::string>& titles,
                                           const std::string& table, const Opening& opening);

// Its title, or else its number from 1.
std::string name_of_column(const std::vector<std::string>& titles, std::size_t column);

// 0 for a cell without a value.
std::uint64_t group_in_cell(std::string_view cell);

// For a cell of a split column.
Part part_in_cell(std::string_view cell);

}  // namespace flatout::inline data
