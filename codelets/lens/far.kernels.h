// Far halos on a GPU, in two levels. The first kernel sums, at each block's nodes, the halos that are far from it. The
// second gives each leaf a team, which adds those that are far from the leaf, interpolates, and adds the rest.
// A `real` has two lanes, and WANT is a constant.

ST_FN void add_halo(Lensing* sum, ST_GLOBAL const Halo* h, real i, real j) {
  if ((int)h->shape == SHAPE_PLAIN_DPIE) {
    add_halos(sum, h, 0, 1, i, j, WANT, true);
  } else {
    add_halos(sum, h, 0, 1, i, j, WANT, false);
  }
}

// Two nodes of a square box, counted row by row.
ST_FN void place_nodes(ST_GLOBAL const scalar* basis, int order, int node, int x, int y, int size, real* i, real* j) {
  ST_UNROLL for (int n = 0; n < 2; ++n) {
    const int own = node + n < order * order ? node + n : node;
    set_lane(i, n, centre_of(x, size) + size / 2 * basis[own % order]);
    set_lane(j, n, centre_of(y, size) + size / 2 * basis[own / order]);
  }
}

// Each of `shares` teams takes a share of one block's halos.
ST_KERNEL lens_far_blocks(FarTile tile, int shares, ST_GLOBAL const Halo* ST_RESTRICT halos,
                          ST_GLOBAL const scalar* ST_RESTRICT basis, ST_GLOBAL scalar* ST_RESTRICT nodes) {
  const int count = tile.order * tile.order;
  const int node = 2 * team_thread();
  if (node >= count) return;
  const int across = (tile.nx + FAR_BLOCK - 1) / FAR_BLOCK;
  const int x = tile.x + team_x() % across * FAR_BLOCK;
  const int y = tile.y + team_x() / across * FAR_BLOCK;
  real i = ST_CONSTANT(0);
  real j = ST_CONSTANT(0);
  place_nodes(basis, tile.order, node, x, y, FAR_BLOCK, &i, &j);
  Lensing sum = no_lensing();
  for (int k = tile.first_halo + team_y(); k < tile.first_halo + tile.halos; k += shares) {
    if (is_far(halos + k, &tile, x, y, FAR_BLOCK, FAR_BLOCK)) add_halo(&sum, halos + k, i, j);
  }
  ST_GLOBAL scalar* own = nodes + (team_x() * shares + team_y()) * PART_COUNT * count + node;
  ST_UNROLL for (int part = 0; part < PART_COUNT; ++part) {
    ST_UNROLL for (int n = 0; n < 2; ++n) {
      if (is_wanted(part, WANT) && node + n < count) own[part * count + n] = lane_of(*part_of(&sum, part), n);
    }
  }
}

enum { FAR_FROM_LEAF, NEAR_LEAF, FAR_FROM_BLOCK };

// A leaf, from its tile's corner. It marks halos in two masks, in which a bit stands for 2^shift of them.
typedef struct {
  int x, y, shift, words;
} Leaf;

ST_FN int standing_of(ST_GLOBAL const Halo* h, const FarTile* tile, const Leaf* leaf) {
  const int x = tile->x + leaf->x;
  const int y = tile->y + leaf->y;
  if (is_far(h, tile, x - leaf->x % FAR_BLOCK, y - leaf->y % FAR_BLOCK, FAR_BLOCK, FAR_BLOCK)) return FAR_FROM_BLOCK;
  return is_far(h, tile, x, y, FAR_LEAF, FAR_LEAF) ? FAR_FROM_LEAF : NEAR_LEAF;
}

ST_FN void mark_halos(ST_GLOBAL const Halo* halos, const FarTile* tile, const Leaf* leaf, ST_LOCAL unsigned* masks) {
  for (int bit = team_thread(); bit < 32 * leaf->words; bit += FAR_TEAM) {
    int found = 0;
    for (int k = bit << leaf->shift; k < (bit + 1) << leaf->shift && k < tile->halos; ++k)
      found |= 1 << standing_of(halos + k, tile, leaf);
    for (int standing = FAR_FROM_LEAF; standing <= NEAR_LEAF; ++standing) {
      if (found >> standing & 1) add_locally(masks + standing * FAR_WORDS + bit / 32, 1U << bit % 32);
    }
  }
}

// Adds the halos of one standing, in the table's order. `chosen` picks among the bits of every word.
ST_FN void add_marked(Lensing* sum, ST_GLOBAL const Halo* halos, const FarTile* tile, const Leaf* leaf,
                      ST_LOCAL const unsigned* masks, int standing, unsigned chosen, real i, real j) {
  for (int word = 0; word < leaf->words; ++word) {
    for (unsigned left = masks[standing * FAR_WORDS + word] & chosen; left != 0; left &= left - 1) {
      const int bit = 32 * word + (bits_of((float)(left & (0U - left))) >> 23) - 127;
      for (int k = bit << leaf->shift; k < (bit + 1) << leaf->shift && k < tile->halos; ++k) {
        if (leaf->shift == 0 || standing_of(halos + k, tile, leaf) == standing) add_halo(sum, halos + k, i, j);
      }
    }
  }
}

// For each part, one value from a line of nodes. The tables of quarters and of a leaf's pixels are equally wide.
ST_FN void blend(ST_GLOBAL const scalar* weights, int order, ST_LOCAL const scalar* line, int step,
                 ST_LOCAL scalar* result) {
  ST_UNROLL for (int part = 0; part < PART_COUNT; ++part) {
    if (!is_wanted(part, WANT)) continue;
    scalar sum = 0;
    for (int b = 0; b < order; ++b) sum += weights[b * FAR_LEAF] * line[part * FAR_NODES + b * step];
    result[part * FAR_NODES] = sum;
  }
}

// Pixel x of two rows, from those rows' values at the nodes.
ST_FN Lensing interpolate(ST_GLOBAL const scalar* basis, int order, ST_LOCAL const scalar* rows, int x) {
  Lensing sum = no_lensing();
  for (int a = 0; a < order; ++a) {
    const scalar weight = basis[BASIS_LEAF + a * FAR_LEAF + x];
    ST_UNROLL for (int part = 0; part < PART_COUNT; ++part) {
      if (!is_wanted(part, WANT)) continue;
      real pair = rows[part * FAR_NODES + a];
      set_lane(&pair, 1, rows[part * FAR_NODES + FAR_ORDER + a]);
      *part_of(&sum, part) = *part_of(&sum, part) + weight * pair;
    }
  }
  return sum;
}

ST_FN void write_pair(const Lensing* sum, const FarTile* tile, int x, int y, int is_single, ST_GLOBAL char* maps) {
  int at = y * tile->nx + x;
  ST_UNROLL for (int map = 0; map < MAP_COUNT; ++map) {
    if ((tile->maps >> map & 1) == 0) continue;
    const real values = map_value(sum, map);
    ST_UNROLL for (int n = 0; n < 2; ++n) {
      if (y + n < tile->ny) store_value(maps, at + n * tile->nx, is_single, lane_of(values, n));
    }
    at += tile->nx * tile->ny;
  }
}

ST_KERNEL lens_far_leaves(FarTile tile, int shares, int is_single, ST_GLOBAL const Halo* ST_RESTRICT all_halos,
                          ST_GLOBAL const scalar* ST_RESTRICT basis, ST_GLOBAL const scalar* ST_RESTRICT nodes,
                          ST_GLOBAL char* ST_RESTRICT maps) {
  ST_SHARED scalar values[PART_COUNT * FAR_NODES];
  ST_SHARED scalar rows[PART_COUNT * FAR_NODES];
  ST_SHARED unsigned masks[2 * FAR_WORDS];
  ST_GLOBAL const Halo* halos = all_halos + tile.first_halo;
  const int thread = team_thread();
  const int order = tile.order;
  const int count = order * order;
  const int across = (tile.nx + FAR_LEAF - 1) / FAR_LEAF;
  Leaf leaf = {team_x() % across * FAR_LEAF, team_x() / across * FAR_LEAF, 0, 0};
  while (tile.halos > 32 * FAR_WORDS << leaf.shift) ++leaf.shift;
  leaf.words = (tile.halos + (32 << leaf.shift) - 1) / (32 << leaf.shift);

  // The block's values, taken to the leaf's nodes one axis at a time.
  masks[thread] = 0;
  const int block = leaf.y / FAR_BLOCK * ((tile.nx + FAR_BLOCK - 1) / FAR_BLOCK) + leaf.x / FAR_BLOCK;
  ST_UNROLL for (int part = 0; part < PART_COUNT; ++part) {
    if (!is_wanted(part, WANT) || thread >= count) continue;
    scalar sum = 0;
    for (int share = 0; share < shares; ++share)
      sum += nodes[((block * shares + share) * PART_COUNT + part) * count + thread];
    values[part * FAR_NODES + thread] = sum;
  }
  team_barrier();
  mark_halos(halos, &tile, &leaf, masks);
  ST_GLOBAL const scalar* down = basis + BASIS_QUARTERS + leaf.y % FAR_BLOCK / FAR_LEAF * FAR_ORDER;
  ST_GLOBAL const scalar* along = basis + BASIS_QUARTERS + leaf.x % FAR_BLOCK / FAR_LEAF * FAR_ORDER;
  if (thread < count) blend(down + thread / order, order, values + thread % order, order, rows + thread);
  team_barrier();
  if (thread < count) blend(along + thread % order, order, rows + thread / order * order, 1, values + thread);

  // Each half of the team covers all nodes, and takes every other halo.
  const int turn = 2 * thread / FAR_TEAM;
  const int node = 2 * thread % FAR_TEAM;
  real i = ST_CONSTANT(0);
  real j = ST_CONSTANT(0);
  Lensing sum = no_lensing();
  if (node < count) {
    place_nodes(basis, order, node, tile.x + leaf.x, tile.y + leaf.y, FAR_LEAF, &i, &j);
    add_marked(&sum, halos, &tile, &leaf, masks, FAR_FROM_LEAF, 0x55555555U << turn, i, j);
  }
  ST_UNROLL for (int now = 0; now < 2; ++now) {
    team_barrier();
    ST_UNROLL for (int part = 0; part < PART_COUNT; ++part) {
      ST_UNROLL for (int n = 0; n < 2; ++n) {
        if (is_wanted(part, WANT) && turn == now && node + n < count)
          values[part * FAR_NODES + node + n] += lane_of(*part_of(&sum, part), n);
      }
    }
  }

  // The pixels, in bands of FAR_ORDER rows.
  const int x = thread % FAR_LEAF;
  for (int band = 0; band < FAR_LEAF && leaf.y + band < tile.ny; band += FAR_ORDER) {
    team_barrier();
    if (thread % FAR_ORDER < order)
      blend(basis + BASIS_LEAF + band + thread / FAR_ORDER, order, values + thread % FAR_ORDER, order, rows + thread);
    team_barrier();
    ST_KEEP_LOOP for (int row = thread / FAR_LEAF * 2; row < FAR_ORDER; row += 2 * FAR_TEAM / FAR_LEAF) {
      const int y = leaf.y + band + row;
      if (leaf.x + x >= tile.nx || y >= tile.ny) continue;
      Lensing pixels = interpolate(basis, order, rows + row * FAR_ORDER, x);
      real lines = ST_CONSTANT(tile.y + y);
      set_lane(&lines, 1, ST_CONSTANT(tile.y + y + 1));
      add_marked(&pixels, halos, &tile, &leaf, masks, NEAR_LEAF, ~0U, ST_CONSTANT(tile.x + leaf.x + x), lines);
      write_pair(&pixels, &tile, leaf.x + x, y, is_single, maps);
    }
  }
}
