// Small operations on vectors used as ordered sets.
#pragma once

#include <algorithm>
#include <iterator>
#include <vector>

namespace ncclstress {

template <class Range, class T>
bool contains(const Range& range, const T& value) {
  return std::find(std::begin(range), std::end(range), value) != std::end(range);
}

template <class T>
void add_once(std::vector<T>& list, const typename std::vector<T>::value_type& value) {
  if (!contains(list, value)) list.push_back(value);
}

template <class T>
void append(std::vector<T>& list, const std::vector<T>& more) {
  list.insert(list.end(), more.begin(), more.end());
}

template <class T>
std::vector<T> sorted_set(std::vector<T> list) {
  std::sort(list.begin(), list.end());
  list.erase(std::unique(list.begin(), list.end()), list.end());
  return list;
}

template <class T>
std::vector<T> without(std::vector<T> list, const std::vector<T>& unwanted) {
  std::erase_if(list, [&](const T& value) { return contains(unwanted, value); });
  return list;
}

// `list`, or `fallback` when it is empty.
template <class T>
std::vector<T> or_else(const std::vector<T>& list, const std::vector<T>& fallback) {
  return list.empty() ? fallback : list;
}

}  // namespace ncclstress
