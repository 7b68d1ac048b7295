// What is kept of many samples of a map. The workspace starts with one sample's planes. Then each map has a running
// mean and a sum of squared deviations, but for mu, which has every sample's magnitude.

typedef struct {
  int planes, samples;
  int mu_plane;  // The plane of mu, or `planes` if mu is not asked for.
  int stride;    // The values from one plane to the next.
} MomentLayout;
