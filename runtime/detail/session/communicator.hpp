#pragma once

#include <mpi.h>

#include <memory>
#include <string>
#include <vector>

namespace startile::detail {

struct Communicator {
  MPI_Comm handle = MPI_COMM_NULL;
  std::shared_ptr<Communicator> parent;  ///< Keeps MPI alive.
  bool ends_mpi = false;
  /// In place of MPI, for ranks that are only rehearsed: what rank 0 has broadcast, and how much of it was taken.
  std::shared_ptr<std::vector<std::string>> script;
  std::size_t lines_taken = 0;

  Communicator() = default;
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  ~Communicator();
};

}  // namespace startile::detail
