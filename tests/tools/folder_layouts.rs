//! Model folders as people have them: each layout, its configs, and each kind of model in it.

use std::io::{Cursor, Write};

use jebena::io::{Context, Wave};
use jebena::{Device, FolderContents, FolderOptions, ModelFolder};
use zip::write::{SimpleFileOptions, ZipWriter};

use crate::compare::{assert_close, numbers};
use crate::shell::{Shell, assert_contains, testdata};

const AUDIO: &str = "digits/sample/sample3.wav";

/// Scripts that lay the chain model out in `$OUT/m`, with the decoder's config that each has.
const LAYOUTS: [(&str, Option<&str>); 4] = [
    (VOSK, Some("conf/model.conf")),
    (FLAT, None),
    (KALDI, Some("conf/online.conf")),
    (VOSK_WITH_KALDIS_EXTRACTOR, Some("conf/model.conf")),
];
const VOSK: &str = "cp -r digits/chain $OUT/m; cd $OUT/m; mkdir am; mv final.mdl am
    rm conf/{online,ivector_extractor}.conf
    printf -- '--beam=13\n--frame-subsampling-factor=3\n' > conf/model.conf";
const FLAT: &str = "mkdir $OUT/m; cp -r digits/chain/{final.mdl,conf/mfcc.conf,ivector} $OUT/m";
const KALDI: &str = "cp -r digits/chain $OUT/m";
const VOSK_WITH_KALDIS_EXTRACTOR: &str = "mkdir -p $OUT/m/{am,conf}; cd digits/chain
    cp final.mdl $OUT/m/am; cp conf/mfcc.conf $OUT/m/conf; cp -r ivector $OUT/m/ivector_extractor; cd $OUT/m
    rm ivector_extractor/splice.conf; echo --left-context=3 --right-context=3 > ivector_extractor/splice_opts
    echo --frame-subsampling-factor=3 > conf/model.conf";

fn shell_with(layout: &str) -> Shell {
    let shell = Shell::new();
    shell.run(layout);
    shell
}

/// What a command that succeeds prints, and its warnings.
struct Run {
    output: String,
    warnings: String,
}

#[track_caller]
fn run(shell: &Shell, script: &str) -> Run {
    let result = shell.output(script);
    let log = String::from_utf8_lossy(&result.stderr);
    assert!(result.status.success(), "{script}\n{log}");
    Run {
        output: String::from_utf8_lossy(&result.stdout).into_owned(),
        warnings: log
            .lines()
            .filter(|line| line.starts_with("WARNING"))
            .collect(),
    }
}

#[track_caller]
fn score(shell: &Shell, folder: &str) -> Run {
    run(shell, &format!("jebena score {folder} {AUDIO} ark,t:-"))
}

/// Asserts that a folder gives `wanted`, without a warning.
#[track_caller]
fn assert_scores(shell: &Shell, folder: &str, wanted: &str, case: &str) {
    let Run { output, warnings } = score(shell, folder);
    assert_eq!(warnings, "", "{case}");
    assert!(output.lines().count() > 50 && output == wanted, "{case}");
}

fn chain_scores() -> String {
    score(&Shell::new(), "digits/chain").output
}

#[test]
fn configs_read_the_same_however_an_editor_saved_them() {
    let wanted = chain_scores();
    let edits = [
        "true",
        r"sed -i 's/$/\r/' $file",
        r"sed -i '1s/^/\xef\xbb\xbf/' $file",
        r"sed -i 's/^/\t/; s/$/\t/' $file",
        r"sed -i 's/^/\n/; s/$/\n \n/' $file",
        "truncate -s -1 $file",
        r"sed -i 's/=/ /' $file",
        r"sed -i -z 's/\n--/ --/g' $file",
    ];
    for (layout, _) in LAYOUTS {
        for edit in edits {
            let shell = shell_with(layout);
            shell.run(&format!(
                "for file in $(find $OUT/m -name '*.conf' -o -name splice_opts); do {edit}; done"
            ));
            assert_scores(&shell, "$OUT/m", &wanted, &format!("{layout}\n{edit}"));
        }
    }
}

#[test]
fn a_decoders_options_pass_in_silence_and_others_are_named() {
    let wanted = chain_scores();
    for (layout, config) in LAYOUTS {
        let Some(config) = config else { continue };
        let shell = shell_with(layout);
        let append = |line: &str| shell.run(&format!("printf -- '%s\n' {line} >> $OUT/m/{config}"));
        append(
            "--max-active=7000 --endpoint.rule1.max-relative-cost=inf --minimize --add-pitch=false \
             --feature-type=mfcc --ivector-silence-weighting.silence-phones=1:2 --determinize-max-delay=60",
        );
        assert_scores(&shell, "$OUT/m", &wanted, layout);

        append(
            "--lattice-baem=4 --beam=13--max-active=3 --endpoint.rule6.max-relative-cost=1 --config=more.conf",
        );
        let named = [
            config,
            "--lattice-baem",
            "--beam takes a number",
            "rule6",
            "--config",
        ];
        assert_contains(&score(&shell, "$OUT/m").warnings, &named);
    }
}

#[test]
fn a_misspelt_option_is_named_in_every_other_config() {
    for config in [
        "conf/mfcc.conf",
        "conf/ivector_extractor.conf",
        "ivector/splice.conf",
        "ivector/online_cmvn.conf",
    ] {
        let shell = shell_with(KALDI);
        shell.run(&format!(
            "echo --verbose=1 --lfet-context=2 >> $OUT/m/{config}"
        ));
        shell.refuses(
            &format!("jebena score $OUT/m {AUDIO} ark:-"),
            &[config, "--lfet-context"],
        );
    }
}

#[test]
fn only_a_vosk_folder_downsamples_by_itself() {
    for (layout, _) in LAYOUTS {
        let shell = shell_with(layout);
        let mut fast = std::fs::read(testdata().join(AUDIO)).unwrap();
        let sample_rate_field = 24..28;
        fast[sample_rate_field].copy_from_slice(&16000u32.to_le_bytes());
        shell.write("fast.wav", fast);
        let command = "jebena score $OUT/m $OUT/fast.wav ark,t:-";
        let wanted = shell.text(command);
        shell.run("sed -i /allow-downsample/d $(find $OUT/m -name mfcc.conf)");
        if layout == KALDI {
            shell.refuses(command, &["--allow-downsample"]);
        } else {
            assert!(shell.text(command) == wanted, "{layout}");
        }
    }
}

/// A zip file of these members, each given by its name and its bytes.
pub fn zip_of(members: Vec<(String, Vec<u8>)>) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in members {
        zip.start_file(name, SimpleFileOptions::default()).unwrap();
        zip.write_all(&bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// The chain model's folder and a graph as a zip file, with `prefix` before each name.
fn zip_of_chain(prefix: &str) -> Vec<u8> {
    let mut members = vec![(format!("{prefix}HCLG.fst"), vec![0; 1000])];
    for name in Shell::new().text("cd digits/chain; find * -type f").lines() {
        let bytes = std::fs::read(testdata().join("digits/chain").join(name)).unwrap();
        members.push((format!("{prefix}{name}"), bytes));
    }
    zip_of(members)
}

#[test]
fn a_model_is_found_in_a_zip_file_or_one_folder_down() {
    let wanted = chain_scores();
    let shell =
        shell_with("mkdir $OUT/m; cp -r digits/chain $OUT/m/digits-0.3; touch $OUT/m/digits.zip");
    assert_scores(&shell, "$OUT/m", &wanted, "one down");
    for prefix in ["", "./", "digits-0.3/", "digits-0.3\\"] {
        shell.write("download", zip_of_chain(prefix));
        assert_scores(&shell, "$OUT/download", &wanted, prefix);
    }

    shell.refuses(
        &format!("jebena score $OUT/download {AUDIO} ark:$OUT/download"),
        &["download"],
    );

    shell.run("cp -r digits/chain $OUT/m/digits-0.4; head -c 50000 $OUT/download > $OUT/cut");
    shell.refuses("jebena inspect $OUT/m", &["digits-0.3", "digits-0.4"]);
    shell.refuses("jebena inspect $OUT/cut", &["zip", "cut short"]);
}

#[test]
fn only_the_members_that_are_needed_are_unpacked_and_recorded() -> jebena::Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.zip");
    std::fs::write(&path, zip_of_chain("digits/")).unwrap();
    let recording = Context::new().recording();
    let first = FolderContents::read(&path, &recording)?;
    let files = recording.recorded();
    assert!(
        files
            .iter()
            .all(|(name, _)| !name.ends_with(".fst") && !name.ends_with(".zip"))
    );

    // The recording is enough without the zip file, which is what a pickle relies on.
    std::fs::remove_file(&path).unwrap();
    let replay = Context::new().with_files(files);
    assert!(FolderContents::is_folder_or_zip(&path, &replay));
    let second = FolderContents::read(&path, &replay)?;
    assert_eq!(first.model.info()?, second.model.info()?);
    Ok(())
}

#[test]
fn a_small_zip_file_cannot_fill_the_memory() {
    let shell = Shell::new();
    let members = vec![
        ("final.mdl".into(), vec![0; 65 << 20]),
        ("mfcc.conf".into(), Vec::new()),
    ];
    shell.write("bomb.zip", zip_of(members));
    shell.refuses(
        "jebena inspect $OUT/bomb.zip",
        &["bomb.zip/final.mdl", "beyond the limit"],
    );
}

#[test]
fn what_is_no_model_folder_is_called_by_its_name() {
    const POINTER: &str =
        r"printf 'version https://git-lfs.github.com/spec/v1\noid sha256:07\nsize 20\n'";
    for (script, cause) in [
        ("tar -cf $OUT/m digits/chain".to_owned(), "tar file"),
        ("tar -czf $OUT/m digits/chain".to_owned(), "tar file"),
        (
            "mkdir $OUT/m; touch $OUT/m/{final.ext.raw,mfcc.conf}".to_owned(),
            "speaker model",
        ),
        (
            "mkdir -p $OUT/m/am-onnx; touch $OUT/m/am-onnx/encoder.onnx".to_owned(),
            "ONNX",
        ),
        (format!("{FLAT}; cp digits/gmm/final.mdl $OUT/m"), "GMM"),
        (format!("{POINTER} > $OUT/m"), "Git LFS"),
        (format!("{FLAT}; {POINTER} > $OUT/m/final.mdl"), "Git LFS"),
        (
            format!("{FLAT}; {POINTER} > $OUT/m/ivector/final.ie"),
            "Git LFS",
        ),
        (
            format!("{FLAT}; {POINTER} > $OUT/m/ivector/final.mat"),
            "Git LFS",
        ),
        (
            format!("{FLAT}; {POINTER} > $OUT/m/ivector/global_cmvn.stats"),
            "Git LFS",
        ),
        (format!("{FLAT}; {POINTER} > $OUT/m/mfcc.conf"), "git-lfs"),
    ] {
        shell_with(&script).refuses(&format!("jebena score $OUT/m {AUDIO} ark:-"), &[cause]);
    }
    Shell::new().refuses(
        &format!("{POINTER} > $OUT/m; nnet3-am-info $OUT/m"),
        &["Git LFS"],
    );
}

/// A Vosk folder whose model is one recurrent layer that reads `input`.
fn shell_with_recurrent_model(input: &str, input_dim: usize) -> Shell {
    let shell = shell_with(VOSK);
    let ivector_node = if input.contains("ivector") {
        "input-node name=ivector dim=30"
    } else {
        ""
    };
    shell.write(
        "rnn.config",
        format!(
            "input-node name=input dim=40\n{ivector_node}
             component name=rnn type=AffineComponent input-dim={} output-dim=8 param-stddev=0.1
             component-node name=rnn component=rnn input=Append({input}, IfDefined(Offset(rnn, -3)))
             output-node name=output input=rnn\n",
            input_dim + 8
        ),
    );
    shell.write(
        "identity.raw",
        "<Nnet3> \ninput-node name=input dim=40\noutput-node name=output input=input\n\n<NumComponents> 0 </Nnet3>\n",
    );
    shell.run("nnet3-copy --nnet-config=$OUT/rnn.config $OUT/identity.raw $OUT/m/am/final.mdl");
    shell
}

#[test]
fn a_recurrent_model_keeps_its_state() {
    let shell = shell_with_recurrent_model("Offset(input, -1), Offset(input, 2)", 80);
    let in_chunks = |options: &str| {
        shell.text(&format!(
            "compute-mfcc-feats --config=digits/chain/conf/mfcc.conf 'scp:echo sample3 {AUDIO} |' ark:- |
             nnet3-compute --frame-subsampling-factor=3 {options} $OUT/m/am/final.mdl ark:- ark,t:-"
        ))
    };
    let whole = in_chunks("--frames-per-chunk=3000");
    assert!(whole != in_chunks(""), "the model must show a reset");
    assert_scores(&shell, "$OUT/m", &whole, "no initial context");

    shell
        .run("echo --frames-per-chunk=21 --extra-left-context-initial=6 >> $OUT/m/conf/model.conf");
    let warmed_up = in_chunks("--frames-per-chunk=3000 --extra-left-context-initial=6");
    assert!(warmed_up != whole);
    assert_scores(&shell, "$OUT/m", &warmed_up, "initial context");
}

#[test]
fn a_recurrent_model_with_ivectors_is_scored_as_its_stream_is() -> jebena::Result<()> {
    let shell = shell_with_recurrent_model("Offset(input, 2), ReplaceIndex(ivector, t, 0)", 70);
    let streamed = score(&shell, "--stream $OUT/m").output;
    assert_scores(&shell, "$OUT/m", &streamed, "the tool");

    let path = shell.text("printf %s $OUT/m");
    let folder = ModelFolder::open(path, &Device::cpu()?, &FolderOptions::default())?;
    let wave: Wave = Context::new().read(testdata().join(AUDIO).to_str().unwrap())?;
    let scores = folder.score(wave.channel(0), wave.sample_rate())?;
    let wanted = numbers(&streamed);
    assert_eq!(scores.as_slice().len(), wanted.len());
    for (&got, wanted) in scores.as_slice().iter().zip(wanted) {
        approx::assert_relative_eq!(f64::from(got), wanted, max_relative = 1e-5);
    }
    Ok(())
}

const NNET2: &str = "cp -r digits/chain $OUT/m; cd $OUT/m
    grep -v subsampling conf/online.conf > conf/online_nnet2_decoding.conf; rm conf/online.conf";

#[test]
fn an_nnet2_folder_gives_log_likelihoods() {
    let shell = shell_with(NNET2);
    shell.run(
        "cp digits/nnet2/final.mdl $OUT/m; sed -i /ivector/d $OUT/m/conf/online_nnet2_decoding.conf
         jebena convert --to=nnet3 digits/nnet2/final.mdl $OUT/nnet3.mdl",
    );
    let wanted = shell.text(&format!(
        "compute-mfcc-feats --config=digits/chain/conf/mfcc.conf 'scp:echo sample3 {AUDIO} |' ark:- |
         nnet3-compute --use-priors $OUT/nnet3.mdl ark:- ark,t:-"
    ));
    assert_close("nnet2", &score(&shell, "$OUT/m").output, &wanted, 1e-3);
}

#[test]
fn an_nnet2_folder_appends_its_ivectors_to_each_frame() {
    let shell = shell_with(NNET2);
    shell.write(
        "m/final.mdl",
        "<Nnet> <NumComponents> 2 <Components>
         <SpliceComponent> <InputDim> 70 <Context> [ -1 0 2 ] <ConstComponentDim> 30 </SpliceComponent>
         <SoftmaxComponent> <Dim> 150 <ValueSum> [ ] <DerivSum> [ ] <Count> 0 </SoftmaxComponent>
         </Components> </Nnet>\n",
    );
    let wanted = shell.text(&format!(
        "compute-mfcc-feats --config=digits/chain/conf/mfcc.conf 'scp:echo sample3 {AUDIO} |' ark,t:$OUT/feats
         cd digits
         ivector-extract-online2 --repeat --config=chain/conf/ivector_extractor.conf \
             'ark:echo sample3 sample3 |' ark:$OUT/feats ark,t:$OUT/ivectors
         paste <(tr -d ']' < $OUT/feats) <(sed '1s/.*//' $OUT/ivectors) |
         nnet-compute --apply-log $OUT/m/final.mdl ark:- ark,t:-"
    ));
    let whole = score(&shell, "$OUT/m").output;
    // The frames were pasted together as text, which rounds them.
    assert_close("whole", &whole, &wanted, 1e-3);
    assert_scores(&shell, "--stream $OUT/m", &whole, "streamed");
}

#[test]
fn inspect_and_convert_take_a_folder() {
    let shell = shell_with(FLAT);
    let report = shell.text("jebena inspect $OUT/m");
    assert_contains(
        &report,
        &[
            "Vosk, flat",
            "nnet3 acoustic model",
            "8,000",
            "jebena score",
        ],
    );

    let convert = |arguments: &str| format!("jebena convert {arguments} -");
    let file = "digits/chain/final.mdl";
    for (of_folder, of_file) in [
        ("--to=onnx", "--to=onnx --frame-subsampling-factor=3"),
        (
            "--to=onnx --frame-subsampling-factor=1",
            "--to=onnx --frame-subsampling-factor=1",
        ),
        ("--to=safetensors", "--to=safetensors"),
    ] {
        shell.assert_same(
            &convert(&format!("{of_folder} $OUT/m")),
            &convert(&format!("{of_file} {file}")),
        );
    }
}

#[test]
fn a_chain_model_without_subsampling_gets_a_warning() {
    let shell = shell_with(KALDI);
    shell.run("sed -i /subsampling/d $OUT/m/conf/online.conf");
    let warnings =
        |arguments: &str| run(&shell, &format!("jebena convert {arguments} $OUT/result")).warnings;
    for model in ["$OUT/m", "$OUT/m/final.mdl"] {
        assert_contains(
            &warnings(&format!("--to=onnx {model}")),
            &["--frame-subsampling-factor"],
        );
        assert_eq!(
            warnings(&format!("--to=onnx --frame-subsampling-factor=1 {model}")),
            ""
        );
        assert_eq!(warnings(&format!("--to=safetensors {model}")), "");
    }
    assert_eq!(warnings("--to=onnx digits/nnet2/final.mdl"), "");
    assert_contains(
        &score(&shell, "$OUT/m").warnings,
        &["--frame-subsampling-factor"],
    );
}
