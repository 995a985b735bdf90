#pragma once

namespace flatout::inline comm {

// What mpirun, mpiexec or srun tells a process that it has started, through the environment.
struct OutsideLauncher {
  int rank = 0;
  int size = 1;
  const char* size_variable = "";
  bool serves_mpi = false;  // whether it has any interface by which an MPI finds the other ranks
};

OutsideLauncher outside_launcher();

// Unless told otherwise, Open MPI binds a process to one core or socket, as it expects one thread.
// This gives the calling thread, and those that it starts, the cores that the launcher itself has.
// A binding that the user asked for stays.
void undo_default_binding();

}  // namespace flatout::inline comm
