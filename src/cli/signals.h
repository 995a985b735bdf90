#pragma once

namespace flatout::cli {

// Whether Ctrl-C, SIGTERM or SIGHUP has come. Until the first call they end the program at once,
// as nothing is looking; and so does one that is repeated more than a second later.
bool stop_signal_arrived();

// If one came, ends the program as it would have, so that shells and schedulers see the cause.
void obey_stop_signal();

}  // namespace flatout::cli
