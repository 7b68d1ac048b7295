#pragma once

#include <mpi.h>

#include <memory>

namespace startile::detail {

struct Communicator {
  MPI_Comm handle = MPI_COMM_NULL;
  std::shared_ptr<Communicator> parent;  ///< Keeps MPI alive.
  bool ends_mpi = false;

  Communicator() = default;
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  ~Communicator();
};

}  // namespace startile::detail
