//! The types of the release: the traits that they implement, their fields, variants and defaults.

use std::borrow::{Borrow, BorrowMut};
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::iter::Sum;
use std::ops::{Index, IndexMut};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::str::FromStr;

use jebena::components::{Affine, BlockAffine, Layer, MixtureProb, Softmax};
use jebena::io::{Decode, Encode, Encoding, Key, TableLookup, TableReader, TableWriter, Wave};
use jebena::{
    AudioStream, CuBlockMatrix, CuMatrix, CuSparseMatrix, CuSubMatrix, CuSubMatrixMut, CuTensor,
    CuVector, Device, Error, FeatureExtractor, FolderOptions, FrameStream, Matrix, Model,
    ModelFolder, ModelOptions, Pairing, PendingProduct, Precision, Readable, Real, Result,
    SparseFormat, Storage, Transpose, Writable,
};

/// Compiles only if the type implements all the traits.
macro_rules! implements {
    ($type:ty: $($bound:path),+) => {
        const _: fn() = {
            fn check<T: $($bound +)+>() {}
            check::<$type>
        };
    };
}

/// The five auto traits, which a type loses silently when one of its private fields changes.
trait AutoTraits: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe {}
impl<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe> AutoTraits for T {}

implements!(Error: AutoTraits, Debug, Display, std::error::Error);
implements!(Device: AutoTraits, Clone, Debug, Display, PartialEq);
implements!(Precision: AutoTraits, Clone, Copy, Debug, Default, PartialEq, Eq);
implements!(Transpose: AutoTraits, Clone, Copy, Debug, PartialEq, Eq);
implements!(Pairing: AutoTraits, Clone, Copy, Debug, PartialEq, Eq);
implements!(SparseFormat: AutoTraits, Clone, Copy, Debug, PartialEq, Eq);
implements!(Matrix: AutoTraits, Clone, Debug, Default, PartialEq, Decode, Encode);
implements!(Matrix<f64>: AutoTraits, Clone, Debug, Default, PartialEq, Decode, Encode);
implements!(Storage<f32>: AutoTraits);
implements!(Storage<f64>: AutoTraits);
implements!(CuMatrix: AutoTraits, Debug);
implements!(CuMatrix<f64>: AutoTraits, Debug);
implements!(CuSubMatrix<'static>: AutoTraits, Debug);
implements!(CuSubMatrixMut<'static>: Send, Sync, Unpin, RefUnwindSafe, Debug);
implements!(CuVector: AutoTraits, Debug);
implements!(CuVector<f64>: AutoTraits, Debug);
implements!(CuBlockMatrix: AutoTraits, Clone, Debug, Display);
implements!(CuBlockMatrix<f64>: AutoTraits, Clone, Debug, Display);
implements!(CuSparseMatrix: AutoTraits, Debug);
implements!(CuSparseMatrix<f64>: AutoTraits, Debug);
implements!(CuTensor: AutoTraits, Debug);
implements!(CuTensor<f64>: AutoTraits, Debug);
implements!(PendingProduct: Send, Sync, Unpin);
implements!(PendingProduct<f64>: Send, Sync, Unpin);
implements!(Affine: AutoTraits, Debug, Layer);
implements!(BlockAffine: AutoTraits, Debug, Layer);
implements!(MixtureProb: AutoTraits, Debug, Layer);
implements!(Softmax: AutoTraits, Debug, Layer);
implements!(Encoding: AutoTraits, Clone, Copy, Debug, PartialEq, Eq);
implements!(Key: AutoTraits, Clone, Debug, Display, PartialEq, Eq, Ord, Hash);
implements!(Wave: AutoTraits, Clone, Debug, PartialEq, Decode, Encode);
implements!(TableReader<Matrix>: AutoTraits);
implements!(TableLookup<Matrix>: AutoTraits);
implements!(TableWriter: AutoTraits);
implements!(FeatureExtractor: Send, Sync, Unpin, Clone);
implements!(Model: AutoTraits, Clone);
implements!(ModelOptions: AutoTraits, Clone, Debug, Default);
implements!(FrameStream: AutoTraits);
implements!(ModelFolder: Send, Sync, Unpin, Clone);
implements!(FolderOptions: AutoTraits, Clone, Debug, Default);
implements!(AudioStream: Send, Sync, Unpin);

implements!(Key: AsRef<[u8]>, Borrow<[u8]>);
implements!(TableReader<Wave>: Iterator<Item = Result<(Key, Wave)>>);
implements!(Matrix: Index<(usize, usize), Output = f32>, IndexMut<(usize, usize)>);
implements!(Matrix<f64>: Index<(usize, usize), Output = f64>, IndexMut<(usize, usize)>);
implements!(Storage<f32>: Readable<f32>, Writable<f32>);
implements!(&'static Storage<f32>: Readable<f32>);
implements!(&'static mut Storage<f32>: Readable<f32>, Writable<f32>);
implements!(f32: Real, Decode);
implements!(f64: Real, Encode);
implements!(i32: Encode);
implements!(Vec<f32>: Decode, Encode);
implements!(Vec<f64>: Decode, Encode);
implements!(Vec<i32>: Decode, Encode);

/// What code that is generic over `Real` may rely on. Compiling it is the check.
#[allow(dead_code)]
fn generic_code<T: Real, S: Borrow<Storage<T>>, M: BorrowMut<Storage<T>>>() {
    fn number<N: num_traits::Float + num_traits::NumAssign + Sum + Into<f64> + FromStr>() {}
    fn plain_data<N: bytemuck::Pod + Default + Debug + Display + Send + Sync>() {}
    fn stored<O: Decode + Encode>() {}
    fn shareable<O: Send + Sync + Debug>() {}
    fn storages<N, S: Readable<N>, M: Writable<N>>() {}

    number::<T>();
    plain_data::<T>();
    stored::<Matrix<T>>();
    stored::<Vec<T>>();
    shareable::<CuMatrix<T>>();
    shareable::<CuVector<T>>();
    shareable::<CuBlockMatrix<T>>();
    shareable::<CuSparseMatrix<T>>();
    shareable::<CuTensor<T>>();
    storages::<T, S, M>();
}

/// Aliases, default type parameters and public fields. Compiling it is the check.
#[allow(dead_code, clippy::type_complexity)]
fn aliases_and_fields() {
    use std::convert::identity;

    let _: fn(Result<u8>) -> std::result::Result<u8, Error> = identity;
    let _: fn(Result<u8, String>) -> std::result::Result<u8, String> = identity;
    let _: fn(Matrix) -> Matrix<f32> = identity;
    let _: fn(CuMatrix) -> CuMatrix<f32, Storage<f32>> = identity;
    let _: fn(CuSubMatrix<'static>) -> CuMatrix<f32, &'static Storage<f32>> = identity;
    let _: fn(CuSubMatrixMut<'static>) -> CuMatrix<f32, &'static mut Storage<f32>> = identity;
    let _: fn(CuVector) -> CuVector<f32> = identity;
    let _: fn(CuBlockMatrix) -> CuBlockMatrix<f32> = identity;
    let _: fn(CuSparseMatrix) -> CuSparseMatrix<f32> = identity;
    let _: fn(CuTensor) -> CuTensor<f32> = identity;
    let _: fn(PendingProduct) -> PendingProduct<f32> = identity;

    let _: fn(&mut Affine) -> &mut f32 = |layer| &mut layer.learning_rate;
    let _: fn(&mut BlockAffine) -> &mut f32 = |layer| &mut layer.learning_rate;
    let _: fn(&mut MixtureProb) -> &mut f32 = |layer| &mut layer.learning_rate;
}

/// A client may match these enums with no `_` arm, so they can neither gain nor lose a variant.
#[allow(dead_code)]
fn closed_enums(encoding: Encoding, transpose: Transpose, pairing: Pairing, format: SparseFormat) {
    let (Encoding::Binary | Encoding::Text) = encoding;
    let (Transpose::No | Transpose::Yes) = transpose;
    let (Pairing::All | Pairing::Matching) = pairing;
    let (SparseFormat::Csr | SparseFormat::Csc) = format;
}

#[test]
fn precisions_keep_their_names() {
    let precisions = [
        Precision::F32,
        Precision::Bf16,
        Precision::Int8,
        Precision::F16,
    ];
    assert_eq!(format!("{precisions:?}"), "[F32, Bf16, Int8, F16]");
    assert_eq!(Precision::default(), Precision::F32);
}

#[test]
fn model_options_keep_their_fields_and_defaults() {
    let ModelOptions {
        frame_subsampling_factor,
        output_node,
        precision,
        ..
    } = ModelOptions::default();
    assert_eq!(frame_subsampling_factor, 1_usize);
    assert_eq!(output_node, None::<String>);
    assert_eq!(precision, Precision::F32);
}

#[test]
fn folder_options_keep_their_fields_and_defaults() {
    let FolderOptions {
        feature_options,
        output_node,
        precision,
        ..
    } = FolderOptions::default();
    assert_eq!(feature_options, Vec::<String>::new());
    assert_eq!(output_node, None::<String>);
    assert_eq!(precision, Precision::F32);
}
