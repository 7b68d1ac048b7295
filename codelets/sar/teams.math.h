// A team is 32 threads across. Each goes down a few pixels of a column, so most of its taps are already in the cache.
enum { TEAM_ACROSS = 32, TEAM_DOWN = 4, RESAMPLED_ROWS = 8 };
enum { DERAMPED_ROWS = 4, STACKED_ROWS = 2 };  // The pixels that it takes together: at most MOST_AT_ONCE.
