// Lets a header declare JSON conversions without parsing the JSON library.
#pragma once

#include <nlohmann/json_fwd.hpp>

namespace ncclstress {
using Json = nlohmann::ordered_json;
}  // namespace ncclstress

// NOLINTBEGIN(bugprone-macro-parentheses): a type name cannot be parenthesised
#define NCCLSTRESS_DECLARE_JSON(Type)          \
  void to_json(Json& json, const Type& value); \
  void from_json(const Json& json, Type& value)
// NOLINTEND(bugprone-macro-parentheses)
