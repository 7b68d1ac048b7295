// The format of a file of models.
#pragma once

#include <filesystem>
#include <startile/runtime/detail/models/models.hpp>
#include <stdexcept>

namespace startile::detail {

struct NewerSchema : std::runtime_error {
  NewerSchema() : std::runtime_error("it is from a newer version") {}
};

/// Throws the reason why it cannot be used. Without `damaged` to count them, one bad model refuses all.
std::vector<KeyedModel> read_model_file(const std::filesystem::path& file, Index* damaged = nullptr);
/// Whether StarTile wrote the file, however it was cut short or damaged since. An unreadable file does not count.
bool is_model_file(const std::filesystem::path& file);
Models read_shipped_models();
std::string model_file_text(const Models& models);

}  // namespace startile::detail
