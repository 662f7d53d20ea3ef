//! Features and model folders.

use jebena::io::{self, TableLookup, Wave};
use jebena::{
    AudioStream, Device, FeatureExtractor, FolderOptions, FrameStream, Matrix, Model, ModelFolder,
    ModelOptions,
};

use crate::{devices, scattered};

const CHAIN: &str = "testdata/digits/chain";

fn speech() -> Vec<f32> {
    io::read::<Wave>("testdata/digits/sample/sample3.wav")
        .unwrap()
        .channel(0)
        .to_vec()
}

fn open(device: &Device, feature_options: &[&str]) -> ModelFolder {
    let mut options = FolderOptions::default();
    options.feature_options = feature_options
        .iter()
        .map(|&option| option.to_owned())
        .collect();
    ModelFolder::open(CHAIN, device, &options).unwrap()
}

/// Pieces take their lengths from `lengths`, over and over.
fn streamed(folder: &ModelFolder, mut samples: &[f32], rate: u32, lengths: &[usize]) -> Vec<f32> {
    let (mut stream, mut scores, mut lengths) = (
        folder.stream(rate).unwrap(),
        Vec::new(),
        lengths.iter().cycle(),
    );
    while !samples.is_empty() {
        let piece;
        (piece, samples) = samples.split_at(samples.len().min(*lengths.next().unwrap()));
        scores.extend(stream.push(piece).unwrap().as_slice());
    }
    scores.extend(stream.finish().unwrap().as_slice());
    scores
}

#[test]
fn streams_that_are_pushed_together_give_the_bits_of_each_alone() {
    let speech = speech();
    for device in devices() {
        let folder = open(&device, &[]);
        // So many that they fill more than one batch.
        let starts: Vec<usize> = (0..12).map(|index| 310 * index).collect();
        let mut streams: Vec<_> = starts
            .iter()
            .map(|_| folder.stream(8000).unwrap())
            .collect();
        let mut unpushed: Vec<&[f32]> = starts.iter().map(|&start| &speech[start..]).collect();
        let mut scores = vec![Vec::new(); starts.len()];
        while unpushed.iter().any(|samples| !samples.is_empty()) {
            let pieces = unpushed.iter_mut().zip(&starts).map(|(samples, start)| {
                samples.split_off(..samples.len().min(800 + start)).unwrap()
            });
            let outputs = AudioStream::push_all(streams.iter_mut().zip(pieces));
            for (scores, output) in scores.iter_mut().zip(outputs) {
                scores.extend_from_slice(output.unwrap().as_slice());
            }
        }
        for ((stream, mut scores), start) in streams.into_iter().zip(scores).zip(starts) {
            scores.extend(stream.finish().unwrap().as_slice());
            assert_eq!(
                scores,
                streamed(&folder, &speech[start..], 8000, &[usize::MAX])
            );
        }
    }
}

#[test]
fn frames_that_are_pushed_together_keep_their_own_state_and_errors() {
    let options = ModelOptions::default();
    let model = Model::open(
        "testdata/nnet1/lstm.nnet",
        &Device::cpu().unwrap(),
        &options,
    )
    .unwrap();
    let dim = model.input_dim();
    let features = [
        scattered(200, dim, 1),
        scattered(3, dim + 1, 2),
        scattered(9, dim, 3),
    ];
    let mut streams = [(); 3].map(|()| model.stream().unwrap());
    let outputs = FrameStream::push_all(streams.iter_mut().zip(&features));
    assert!(
        outputs[1]
            .as_ref()
            .unwrap_err()
            .to_string()
            .contains("dimension")
    );
    for index in [0, 2] {
        let alone = model.stream().unwrap().push(&features[index]).unwrap();
        assert!(alone.rows() > 0);
        assert_eq!(outputs[index].as_ref().unwrap(), &alone);
    }
}

#[test]
fn cutting_the_audio_anywhere_changes_nothing() {
    let (device, speech) = (Device::cpu().unwrap(), speech());
    let setups: [(&[&str], u32); 5] = [
        (&[], 8000),
        (&["--dither=1", "--snip-edges=false"], 8000),
        (
            &[
                "--snip-edges=false",
                "--frame-length=20",
                "--frame-shift=30",
            ],
            8000,
        ),
        (&["--use-energy"], 11025),
        (&["--allow-upsample", "--snip-edges=false"], 7000),
    ];
    for (seed, (options, rate)) in setups.into_iter().enumerate() {
        let folder = open(&device, options);
        // No frame, less than a frame, less than the contexts, and much more.
        for samples in [0, 50, 300, 450, 1100, 8500].map(|len| &speech[3000..][..len]) {
            let whole = streamed(&folder, samples, rate, &[usize::MAX]);
            assert_eq!(
                whole.len(),
                folder.score(samples, rate).unwrap().as_slice().len()
            );
            assert!(whole.iter().all(|score| score.is_finite()));
            for longest in [2.0, 90.0, 700.0, 5000.0] {
                let draws = scattered(1, 31, seed * 100 + samples.len()).into_vec();
                let lengths: Vec<_> = draws
                    .iter()
                    .map(|draw| (draw.abs() * longest) as usize)
                    .collect();
                assert!(
                    streamed(&folder, samples, rate, &lengths) == whole,
                    "{options:?}, {lengths:?}"
                );
            }
        }
    }
}

#[test]
fn each_ivector_takes_effect_with_the_frame_that_completes_it() {
    let kaldis = |name: &str| -> Matrix {
        TableLookup::open(&format!("ark:testdata/digits/sample/{name}.ark"))
            .unwrap()
            .get("sample3")
            .unwrap()
            .unwrap()
    };
    let ivectors = kaldis("ivector_online");
    for device in devices() {
        let folder = open(&device, &[]);
        let features = folder.features().compute(&speech(), 8000).unwrap();
        let (mut stream, mut wanted) = (folder.model().stream().unwrap(), Vec::new());
        for frame in 0..features.rows() {
            // The period is 10, and the extractor looks 3 frames ahead.
            stream
                .set_ivector(ivectors.row(frame.saturating_sub(3) / 10))
                .unwrap();
            let frame = Matrix::new(1, features.cols(), features.row(frame).to_vec()).unwrap();
            wanted.extend(stream.push(&frame).unwrap().as_slice());
        }
        wanted.extend(stream.finish().unwrap().as_slice());
        let got = streamed(&folder, &speech(), 8000, &[800]);
        let worst = got
            .iter()
            .zip(&wanted)
            .map(|(got, wanted): (_, &f32)| (got - wanted).abs())
            .fold(0.0, f32::max);
        assert!(got.len() == wanted.len() && worst < 0.02, "{worst}");
    }
}

#[test]
fn streams_share_a_folder_across_threads() {
    let (folder, speech) = (open(&Device::cpu().unwrap(), &[]), speech());
    let wanted = streamed(&folder, &speech, 8000, &[800]);
    std::thread::scope(|scope| {
        for length in [130, 800, 2500] {
            let (folder, speech, wanted) = (&folder, &speech, &wanted);
            scope.spawn(move || assert!(streamed(folder, speech, 8000, &[length]) == *wanted));
        }
    });
    let mut stream = folder.stream(8000).unwrap();
    assert!(stream.push(&[0.0, f32::NAN]).is_err());
    let scores =
        std::thread::spawn(move || [stream.push(&speech).unwrap(), stream.finish().unwrap()]);
    assert!(scores.join().unwrap().map(Matrix::into_vec).concat() == wanted);
}

#[test]
fn feature_options_are_kaldis_words() {
    let config = format!("--config={CHAIN}/conf/mfcc.conf");
    let mfcc = FeatureExtractor::mfcc(&["--Num_Ceps=20", &config]).unwrap();
    assert_eq!((mfcc.dim(), mfcc.sample_rate()), (20, 8000));
    assert_eq!(
        FeatureExtractor::fbank(&["--use-energy"]).unwrap().dim(),
        24
    );
    let message = |outcome: jebena::Result<FeatureExtractor>| outcome.err().unwrap().to_string();
    assert!(message(FeatureExtractor::fbank(&["--num-ceps=20"])).contains("--num-ceps"));
    assert!(message(FeatureExtractor::mfcc(&["--dither=much"])).contains("--dither"));
    assert!(message(FeatureExtractor::mfcc(&["dither"])).contains("--name=value"));
    assert!(mfcc.compute(&speech(), 0).is_err() && mfcc.compute(&speech(), u32::MAX).is_err());
}
