# Makes 12 vectors of dimension 8 for each of 10 speakers, and has Kaldi train a PLDA on them.
awk 'BEGIN {
  srand(1)
  for (speaker = 0; speaker < 10; speaker++) {
    for (i = 0; i < 8; i++) centre[i] = (8 - i) * (rand() - 0.5)
    printf "s%d", speaker > "spk2utt"
    for (take = 10; take < 22; take++) {
      printf " s%d-%d", speaker, take > "spk2utt"
      printf "s%d-%d [", speaker, take
      for (i = 0; i < 8; i++) printf " %.3f", 1 + centre[i] + 3 * (rand() - 0.5)
      print " ]"
    }
    print "" > "spk2utt"
  }
}' >vectors.ark
kaldi ivector-compute-plda ark:spk2utt ark:vectors.ark plda
echo call $(cut -d' ' -f1 vectors.ark) >reco2utt
kaldi ivector-plda-scoring-dense plda ark:reco2utt ark:vectors.ark ark:scores.ark
