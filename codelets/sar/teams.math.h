// A team is 32 threads across. In the resampling, a thread takes a few pixels of a column, which share most of their
// taps.
enum { TEAM_ACROSS = 32, TEAM_DOWN = 4, RESAMPLED_ROWS = 2, DERAMPED_ROWS = 4 };
