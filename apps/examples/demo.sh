#!/usr/bin/env bash
# Runs each command on the examples beside this script.
#   demo.sh PATH/TO/startile OUTPUT_FOLDER
set -euo pipefail
startile=$1
out=$2
examples=$(dirname "$0")
mkdir -p "$out"
show() {
  printf '\n$ startile %s\n' "$*"
  "$startile" "$@"
}
show devices
show lens maps "$examples/cluster.par" -o "$out/cluster" --zs 2 --size 2000 --tolerance 1e-6 --png --log
show lens points "$examples/cluster.par" "$examples/points.txt" --zs column --quiet
show lens images "$examples/cluster.par" --source 4,3,1.5 --field -55,65,-45,50 --png "$out/images.png" \
  --svg "$out/images.svg"
show lens check "$examples/cluster.par" "$examples/images.cat" --png "$out/check.png"
show lens fit "$examples/fit.par" -o "$out/fit" --restart --log
show lens mass "$out/fit/bestopt.par" --bayes "$out/fit/bayes.dat" --samples 200 --radii 10,50
show lens curves "$examples/cluster.par" --zs 2 -o "$out/curves.reg"
show lens mass "$examples/cluster.par" --radii 10,50
"$(dirname "$startile")/startile_observe" "$out/galaxy.binMS"
show image "$out/galaxy.binMS" -o "$out/galaxy" --size 512 --scale 4asec --robust 1 --centre 114.6,-45 \
  --channels-out 4 --join-channels --fit-spectral-pol 2 --multiscale --niter 100000 --mgain 0.9 --auto-mask 3 \
  --auto-threshold 1 --png --log
show wsclean -name "$out/lobes" -size 256 256 -scale 8asec -weight briggs 0 -maxuvw-m 2400 -taper-gaussian 30 \
  -channels-out 2 -join-channels -fit-spectral-pol 2 -multiscale -niter 10000 -mgain 0.9 -auto-threshold 4 \
  -save-source-list -no-update-model-required -centre 114.6,-45 "$out/galaxy.binMS"
"$(dirname "$startile")/startile_two_passes" "$out"
show resample "$out/second.slc" -o "$out/coregistered.slc" --params "$out/resample.json" --reference "$out/first.slc" \
  --interferogram "$out/pair.int" --coherence "$out/pair.cor" --looks 4x4 --png "$out/fringes.png" --log
"$(dirname "$startile")/startile_sentinel_pair" "$out"
rm -rf "$out/stack"
show coregister "$out/first.SAFE" "$out/second.SAFE" --dem "$out/volcano.dem" --geoid none --orbits annotation \
  -o "$out/stack" --png --log
show interferogram "$out/stack/SLC/20260105/20260105.slc" "$out/stack/SLC/20260117/20260117.slc" -o "$out/volcano.int" \
  --coherence "$out/volcano.cor" --looks 2x8 --png "$out/volcano.png"
printf '\n$ startile_in_situ %s\n' "$out"
"$(dirname "$startile")/startile_in_situ" "$out"
show reduce "$out/phase-20.raw" "$out/phase-60.raw" --shape 64,64,64 --dtype f64 --where --log
show reduce "$out"/phase-*.raw --shape 64,64,64 --dtype f64 --profile z --histogram 60 --range -1.2:1.2 --json \
  -o "$out/phases.json" --plot "$out/phases.html"
show lens maps "$examples/cluster.par" -o "$out/large" --zs 2 --size 20000 --dry-run
rm -rf "$out/sweep"
show sweep --sched eager,lws,dmdas,affinity --repeat 3 -o "$out/sweep" -- bench mixed --scale 0.003 --repeat 3
printf '\nThe results are in %s. Open cluster.png, images.png, check.png, fit/corner.png, galaxy.png, fringes.png, stack/coregister.png, volcano.png, phases.html and sweep/index.html there.\n' "$out"
