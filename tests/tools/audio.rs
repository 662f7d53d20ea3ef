//! Features, GMMs and `jebena score`.

use std::io::{Read, Write};
use std::process::{Command, Stdio};

use crate::{JEBENA, Shell, assert_close, testdata};

const FBANK: &str = "compute-fbank-feats --sample-frequency=8000 --dither=0";
const MFCC: &str = "compute-mfcc-feats --config=chain/conf/mfcc.conf";
const IVECTORS: &str = "ivector-extract-online2 --config=chain/conf/ivector_extractor.conf";
/// Makes `$OUT/m`, the chain model in Vosk's layout.
const VOSK: &str = "mkdir -p $OUT/m/{am,conf}; cp digits/chain/final.mdl $OUT/m/am; cp -r digits/chain/ivector $OUT/m
    cp digits/chain/conf/mfcc.conf $OUT/m/conf
    printf -- '--beam=13\\n--frame-subsampling-factor=3\\n--endpoint.silence-phones=1:2\\n' > $OUT/m/conf/model.conf";

fn sample_wave() -> Vec<u8> {
    std::fs::read(testdata().join("digits/sample/sample3.wav")).unwrap()
}

fn chunk(tag: &str, body: &[u8]) -> Vec<u8> {
    [
        tag.as_bytes(),
        &(body.len() as u32).to_le_bytes(),
        body,
        &[0][..body.len() % 2],
    ]
    .concat()
}

fn format(encoding: u16, channels: u16, bits: u16) -> Vec<u8> {
    let block = channels * bits / 8;
    let byte_rate = 8000 * u32::from(block);
    let fields = [
        encoding,
        channels,
        8000,
        0,
        byte_rate as u16,
        (byte_rate >> 16) as u16,
        block,
        bits,
    ];
    fields.map(u16::to_le_bytes).concat()
}

fn riff(chunks: &[Vec<u8>]) -> Vec<u8> {
    chunk("RIFF", &[b"WAVE".to_vec(), chunks.concat()].concat())
}

fn put(shell: &Shell, name: &str, bytes: &[u8]) {
    std::fs::write(shell.folder.path().join("out").join(name), bytes).unwrap();
}

#[test]
fn every_encoding_gives_the_same_samples() {
    // An odd number of multiples of 256, which eight bits hold too.
    let samples: Vec<i16> = (0..2001)
        .map(|at: i32| ((at * at % 251 - 125) * 256) as i16)
        .collect();
    let data = |encode: fn(i16) -> Vec<u8>| {
        chunk(
            "data",
            &samples.iter().copied().flat_map(encode).collect::<Vec<_>>(),
        )
    };
    let plain = |format: Vec<u8>, encode| riff(&[chunk("fmt ", &format), data(encode)]);
    let short = |x: i16| x.to_le_bytes().to_vec();
    let float = |x: i16| (f32::from(x) / 32768.0).to_le_bytes().to_vec();
    let extensible = [
        format(0xfffe, 1, 32),
        vec![22, 0, 32, 0, 0, 0, 0, 0, 3],
        vec![0; 15],
    ]
    .concat();
    let wanted = plain(format(1, 1, 16), short);
    let mut big_endian = [b"RIFX", &wanted[4..]].concat();
    let fields = [
        4..8,
        16..20,
        20..22,
        22..24,
        24..28,
        28..32,
        32..34,
        34..36,
        40..44,
    ];
    fields
        .into_iter()
        .chain((44..wanted.len()).step_by(2).map(|at| at..at + 2))
        .for_each(|at| big_endian[at].reverse());
    let files = [
        plain(format(1, 1, 8), |x| vec![(x / 256 + 128) as u8]),
        plain(format(1, 1, 24), |x| {
            (i32::from(x) << 16).to_le_bytes()[1..].to_vec()
        }),
        plain(format(1, 1, 32), |x| {
            (i32::from(x) << 16).to_le_bytes().to_vec()
        }),
        plain(format(3, 1, 32), float),
        plain(format(3, 1, 64), |x| {
            (f64::from(x) / 32768.0).to_le_bytes().to_vec()
        }),
        plain(format(1, 2, 16), |x| [x, 7].map(i16::to_le_bytes).concat()),
        plain(extensible, float),
        riff(&[
            chunk("JUNK", b"odd"),
            chunk("fmt ", &format(1, 1, 16)),
            data(short),
            chunk("LIST", b"INFOx"),
        ]),
        big_endian,
    ];
    let shell = Shell::new();
    // In one archive, so each must also end where the next begins.
    let entries = files
        .iter()
        .enumerate()
        .flat_map(|(index, file)| [format!("{index} ").as_bytes(), file].concat());
    put(&shell, "all.ark", &entries.collect::<Vec<_>>());
    for index in 0..files.len() {
        let copy = shell.bytes(&format!(
            "echo s {index} 0 -1 0 | extract-segments ark:$OUT/all.ark - ark:-"
        ));
        assert!(copy == [b"s ", &wanted[..]].concat(), "file {index}");
    }
    for unknown in [0, 0x7fff_f000, u32::MAX] {
        put(
            &shell,
            "piped.wav",
            &[&wanted[..40], &unknown.to_le_bytes(), &wanted[44..]].concat(),
        );
        let line = "echo r cat $OUT/piped.wav '|' > $OUT/scp; echo s r 0 -1 | extract-segments scp:$OUT/scp - ark:-";
        assert!(
            shell.bytes(line) == [b"s ", &wanted[..]].concat(),
            "a length of {unknown:#x}"
        );
    }
}

#[test]
fn other_audio_is_named_with_the_pipe_that_converts_it() {
    let shell = Shell::new();
    let files: [(&[u8], &[&str]); 7] = [
        (b"ID3\x04\0\0\0\0\0\0", &["MP3", "ffmpeg", "/x -f wav - |"]),
        (b"fLaC\0\0\0\x22", &["FLAC", "flac -cds", "/x |"]),
        (b"NIST_1A\n   1024\n", &["SPHERE", "sph2pipe -f wav"]),
        (
            &riff(&[chunk("fmt ", &format(7, 1, 8)), chunk("data", b"ab")]),
            &["mu-law", "ffmpeg"],
        ),
        (
            &riff(&[
                chunk("fmt ", &format(3, 1, 32)),
                chunk("data", &f32::NAN.to_le_bytes()),
            ]),
            &["no number"],
        ),
        (
            &riff(&[chunk("fmt ", &format(1, 0, 16)), chunk("data", b"ab")]),
            &["0 channels"],
        ),
        (b"", &["expected a WAV file", "end of the file"]),
    ];
    for (bytes, parts) in files {
        put(&shell, "x", bytes);
        shell.refuses(
            &format!("echo u $OUT/x | {FBANK} scp:- ark:-"),
            &[parts, &["/x", "key u"]].concat(),
        );
    }
    for len in 1..=45 {
        put(&shell, "x", &sample_wave()[..len]);
        shell.refuses(
            &format!("echo u $OUT/x | {FBANK} scp:- ark:-"),
            &["/x", "WAV"],
        );
    }
}

#[test]
fn a_wrong_sample_rate_names_both_rates_and_the_option() {
    let shell = Shell::new();
    let output = shell.run("cd digits; compute-mfcc-feats scp:sample/wav.scp ark:-");
    let log = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(1) && output.stdout.is_empty());
    assert!(
        ["8000 Hz", "16000", "--allow-upsample"]
            .iter()
            .all(|part| log.contains(part)),
        "{log}"
    );
    let wave = sample_wave();
    put(
        &shell,
        "slow.wav",
        &[&wave[..24], &6000u32.to_le_bytes(), &wave[28..]].concat(),
    );
    for mode in ["", "--stream"] {
        let rest = "digits/chain $OUT/slow.wav ark,t:-";
        shell.refuses(
            &format!("jebena score {mode} {rest}"),
            &["slow.wav", "6000", "8000", "--allow-upsample"],
        );
        assert_eq!(
            shell
                .text(&format!("jebena score {mode} --allow-upsample {rest}"))
                .lines()
                .count(),
            67
        );
    }
}

#[test]
fn options_that_make_no_sense_are_refused() {
    let shell = Shell::new();
    for option in [
        "--frame-length=1e9",
        "--frame-shift=0",
        "--dither=nan",
        "--num-mel-bins=2",
        "--num-mel-bins=99999999",
        "--num-ceps=24",
        "--high-freq=9000",
        "--window-type=kaiser",
        "--preemphasis-coefficient=2",
        "--utt2spk=ark:utt2spk",
    ] {
        let line = format!("cd digits; compute-mfcc-feats {option} scp:sample/wav.scp ark:-");
        shell.refuses(&line, &[option.split('=').next().unwrap()]);
    }
    let features = "ark:sample/mfcc.ark ark:-";
    shell.refuses(
        &format!("cd digits; {IVECTORS} ark:sample/spk2utt {features}"),
        &["key sample1", "13", "40"],
    );
    shell.refuses(
        &format!("cd digits; apply-cmvn chain/ivector/global_cmvn.stats {features}"),
        &["13", "40"],
    );
    shell.refuses(
        &format!("cd digits; gmm-compute-likes chain/final.mdl {features}"),
        &["GMM", "nnet3"],
    );
}

#[test]
fn dither_has_its_deviation_and_follows_the_key() {
    let shell = Shell::new();
    put(
        &shell,
        "silence.wav",
        &riff(&[
            chunk("fmt ", &format(1, 1, 16)),
            chunk("data", &[0; 80_000]),
        ]),
    );
    let energies = |keys: &str, threads: usize| {
        let mfcc = format!(
            "compute-mfcc-feats --sample-frequency=8000 --dither=3 --num-ceps=1 --num-threads={threads}"
        );
        shell.text(&format!(
            "printf \"%s $OUT/silence.wav\\n\" {keys} | {mfcc} scp:- ark,t:-"
        ))
    };
    let (a, b) = (energies("a", 1), energies("b", 1));
    assert_ne!(a[1..], b[1..]);
    assert_eq!(energies("b a b", 3), [&b[..], &a, &b].concat());
    let energies: Vec<f64> = a
        .split_whitespace()
        .filter_map(|word| word.parse().ok())
        .map(f64::exp)
        .collect();
    // Removing the mean takes one of the 200 degrees of freedom.
    let variance = energies.iter().sum::<f64>() / energies.len() as f64 / 199.0;
    assert!((variance / 9.0 - 1.0).abs() < 0.02, "{variance}");
}

#[test]
fn score_is_the_three_tools_in_turn() {
    let shell = Shell::new();
    shell.bytes("printf 'a sample3 absent sample1\\nb sample2\\n' > $OUT/spk2utt");
    for (spk2utt, option) in [
        ("sample/spk2utt", ""),
        ("$OUT/spk2utt", "--spk2utt=ark:$OUT/spk2utt"),
    ] {
        let wanted = shell.text(&format!(
            "cd digits; {MFCC} --dither=1 scp:sample/wav.scp ark:$OUT/f; {IVECTORS} ark:{spk2utt} ark:$OUT/f ark:$OUT/i
            nnet3-compute --frame-subsampling-factor=3 --online-ivectors=ark:$OUT/i --online-ivector-period=10 \
                chain/final.mdl ark:$OUT/f ark,t:- | sort"
        ));
        for threads in [1, 3] {
            let score = format!(
                "jebena score --dither=1 --num-threads={threads} {option} chain scp:sample/wav.scp"
            );
            assert!(
                shell.text(&format!("cd digits; {score} ark,t:- | sort")) == wanted,
                "{score}"
            );
        }
    }
}

#[test]
fn both_layouts_are_read_wherever_they_lie() {
    let shell = Shell::new();
    let score = |folder: &str| {
        shell.text(&format!(
            "jebena score {folder} digits/sample/sample3.wav ark,t:-"
        ))
    };
    let wanted = score("digits/chain");
    assert!(wanted.starts_with("sample3  [\n") && wanted.lines().count() == 51);
    shell.bytes(&format!(
        "{VOSK}; echo --add-pitch=true > $OUT/m/conf/online.conf"
    ));
    assert!(score("$OUT/m") == wanted);
    shell.bytes(
        "cp -r digits/chain \"$OUT/new home\"; cd \"$OUT/new home\"; echo 3 > frame_subsampling_factor
        sed -i 's|=chain/|=/gone/exp/conf/tdnn_online/|; /subsampling/d; s/$/\\r/' conf/*.conf",
    );
    assert!(score("\"$OUT/new home\"") == wanted);
}

#[test]
fn a_folder_may_have_priors_and_normalise_its_input() {
    let shell = Shell::new();
    let wanted = shell.text(&format!(
        "{VOSK}; cd digits; cp chain/ivector/global_cmvn.stats $OUT/m/am; echo --frames-per-chunk=21 >> $OUT/m/conf/model.conf
        nnet3-am-copy --binary=false chain/final.mdl - | sed \"s/<Priors>.*/<Priors> [ $(seq -s ' ' 80) ]/\" > $OUT/m/am/final.mdl
        {MFCC} scp:sample/wav.scp ark:$OUT/f; {IVECTORS} ark:sample/spk2utt ark:$OUT/f ark:$OUT/i
        apply-cmvn-online chain/ivector/global_cmvn.stats ark:$OUT/f ark:$OUT/n
        for o in --use-priors --output-node=prefinal-l; do
            nnet3-compute $o --frames-per-chunk=21 --frame-subsampling-factor=3 --online-ivectors=ark:$OUT/i \
                --online-ivector-period=10 $OUT/m/am/final.mdl ark:$OUT/n ark,t:-
        done"
    ));
    let line = "cd digits; for o in output prefinal-l; do jebena score --output-node=$o $OUT/m scp:sample/wav.scp ark,t:-; done";
    assert_close("score", &shell.text(line), &wanted, 0.0);
}

#[test]
fn a_folder_that_cannot_work_is_refused_by_name() {
    let online = "rm conf/model.conf; echo";
    let changes: [(&str, &[&str]); 9] = [
        ("touch conf/pitch.conf", &["pitch"]),
        ("rm ivector/final.dubm", &["ivector/final.dubm"]),
        ("rm -r ivector", &["needs i-vectors"]),
        ("rm -r am", &["am/final.mdl", "conf/online.conf"]),
        ("echo --num-ceps=13 >> conf/mfcc.conf", &["13", "40"]),
        (
            "echo --num-cepstra=13 >> conf/mfcc.conf",
            &["mfcc.conf, line 9", "--num-cepstra"],
        ),
        (
            &format!("{online} --add-pitch=true > conf/online.conf"),
            &["online.conf", "pitch"],
        ),
        (
            &format!("{online} --feature-type=plp > conf/online.conf"),
            &["online.conf", "plp"],
        ),
        (
            &format!("{online} '--mfcc-config=cat /dev/null |' > conf/online.conf"),
            &["online.conf", "not a file"],
        ),
    ];
    for (change, parts) in changes {
        let line = format!(
            "{VOSK}; (cd $OUT/m; {change}); jebena score $OUT/m digits/sample/sample3.wav ark:-"
        );
        Shell::new().refuses(&line, parts);
    }
}

#[test]
fn a_stream_without_ivectors_gives_the_whole_utterance() {
    let shell = Shell::new();
    shell.bytes(
        "mkdir -p $OUT/m/conf; echo --mfcc-config=conf/mfcc.conf > $OUT/m/conf/online.conf
        printf -- '--sample-frequency=8000\\n--num-ceps=12\\n--snip-edges=false\\n' > $OUT/m/conf/mfcc.conf
        printf '%s\\n' 'input-node name=input dim=12' 'output-node name=output input=Append(Offset(input, -2), Offset(input, 3))' \
            > $OUT/config
        nnet3-copy --nnet-config=$OUT/config --edits=remove-orphans nnet3/all.raw $OUT/m/final.mdl",
    );
    for form in ["ark", "ark,t"] {
        let [whole, live] = ["", "--stream"].map(|mode| {
            shell.bytes(&format!(
                "jebena score {mode} $OUT/m - {form}:- < digits/sample/sample3.wav"
            ))
        });
        assert!(whole.len() > 10_000 && whole == live, "{form}");
    }
}

#[test]
fn a_stream_answers_before_its_input_ends() {
    let mut command = Command::new(JEBENA);
    command
        .args(["score", "--stream", "digits/chain", "-", "ark,t:-"])
        .current_dir(testdata());
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut input, mut output, wave) = (
        child.stdin.take().unwrap(),
        child.stdout.take().unwrap(),
        sample_wave(),
    );
    // Half a sample more than the 17 frames that the first output needs.
    let (start, rest) = wave.split_at(44 + 2 * (16 * 80 + 200) + 1);
    input.write_all(start).unwrap();
    let mut text = vec![0; 300];
    output.read_exact(&mut text).unwrap();
    input.write_all(rest).unwrap();
    drop(input);
    output.read_to_end(&mut text).unwrap();
    assert!(child.wait().unwrap().success());
    assert!(
        text == Shell::new()
            .bytes("jebena score --stream digits/chain - ark,t:- < digits/sample/sample3.wav")
    );
}
