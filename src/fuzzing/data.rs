//! The targets for tables, matrices and audio.

use super::{INPUT, attempt, inspect};
use crate::adaptation::GaussianPosteriors;
use crate::error::Result;
use crate::export;
use crate::features::FeatureExtractor;
use crate::io::{
    self, Context, Decode, Encoding, Posteriors, TableLookup, TableReader, Token, Tokens, Wave,
    WaveStream,
};
use crate::matrix::{
    BlockFile, CompressedMatrix, Compression, HtkMatrix, Matrix, Object, SphinxMatrix,
};

/// Accepts an input that is a table of numbers, as an archive or as a script file.
pub fn tables(context: &Context) -> Result<()> {
    attempt(table(context, "ark,s,cs,p:input"));
    let as_archive = table(context, "ark:input");
    let as_script = table(context, "scp:input");
    as_archive.or(as_script)
}

fn table(context: &Context, specifier: &str) -> Result<()> {
    fn read_as<T: Decode>(context: &Context, specifier: &str) -> Result<()> {
        TableReader::<T>::open_in(context, specifier)?.try_for_each(|entry| entry.map(drop))
    }
    attempt(read_as::<Matrix<f64>>(context, specifier));
    attempt(read_as::<Vec<f32>>(context, specifier));
    attempt(read_as::<f32>(context, specifier));
    attempt(read_as::<Token>(context, specifier));
    attempt(read_as::<Tokens>(context, specifier));
    attempt(read_as::<Posteriors>(context, specifier));
    attempt(read_as::<GaussianPosteriors>(context, specifier));
    attempt(read_as::<HtkMatrix>(context, specifier));
    attempt(read_as::<SphinxMatrix>(context, specifier));
    attempt(export::inspect(context, specifier, None));
    let mut table = TableLookup::<Object>::open_in(context, specifier)?;
    for key in table.keys()? {
        table.get(key)?;
    }
    Ok(())
}

pub fn compressed(context: &Context) -> Result<()> {
    attempt(inspect(context));
    attempt(context.read::<BlockFile<f32>>(INPUT));
    let matrix: Matrix = context.read(INPUT)?;
    // Kaldi's numbers for its methods of compression.
    for method in 1..=7 {
        let compressed = CompressedMatrix::new(&matrix, Compression::numbered(method)?)?;
        io::to_bytes(&compressed, Encoding::Text)?;
    }
    Ok(())
}

pub fn wave(context: &Context) -> Result<()> {
    let mut stream = WaveStream::open(context, INPUT)?;
    while let Ok(Some(_)) = stream.next_piece() {}
    let wave: Wave = context.read(INPUT)?;
    io::to_bytes(&wave, Encoding::Binary)?;
    let extractor = FeatureExtractor::mfcc(&[
        "--sample-frequency=8000",
        "--allow-downsample",
        "--allow-upsample",
    ])?;
    extractor.compute(wave.channel(0), wave.sample_rate())?;
    Ok(())
}
