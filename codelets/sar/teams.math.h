// A team is 32 threads across. Each goes down a few pixels of a column, so most of its taps are already in the cache.
enum { TEAM_ACROSS = 32, TEAM_DOWN = 4, RESAMPLED_ROWS = 8 };
// The pixels of a column that a thread takes together, at most MOST_AT_ONCE. One pixel's 64 taps nearly saturate the L1
// cache, and two pixels share most of their rows. More pixels cost more in registers than they save.
enum { DERAMPED_ROWS = 4, STACKED_ROWS = 2 };
// On the lattice, a team takes a run of lines of one cell, with a thread for each sample.
enum { TEAM_SAMPLES = TEAM_ACROSS * TEAM_DOWN };
