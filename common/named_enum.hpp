// Enumerations whose values have the names used on the command line and in records.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string_view>

namespace ncclstress {

template <class... Text>
constexpr std::array<std::string_view, sizeof...(Text)> names(Text... text) {
  return {text...};
}

// An enumeration opts in with `constexpr auto names_of(E)`, listing its names in order.
template <class E>
concept NamedEnum = requires(E value) {
  names_of(value);
};

template <NamedEnum E>
constexpr std::string_view name(E value) {
  return names_of(value).at(static_cast<std::size_t>(value));
}

template <NamedEnum E>
constexpr std::optional<E> from_name(std::string_view text) {
  const auto all = names_of(E{});
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (all.at(i) == text) return static_cast<E>(i);
  }
  return std::nullopt;
}

}  // namespace ncclstress
