#pragma once

namespace flatout::cli {

// Whether Ctrl-C, SIGTERM, SIGHUP or SIGUSR1 has come. Until the first call they end the program at
// once, as nothing is looking; and so does one that is repeated more than a second later.
bool stop_signal_arrived();
// The same, but asking does not change what a signal does.
bool stop_signal_pending();

// If one came, ends the program as it would have, so that shells and schedulers see the cause.
// SIGUSR1, which mpirun passes on to its ranks, only asks for an orderly stop.
void obey_stop_signal();
// For a command whose normal end is such a signal.
void forget_stop_signal();

}  // namespace flatout::cli
