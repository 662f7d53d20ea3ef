//! The signature of every public function and method of the release.
//!
//! A function converts to a function pointer only if their types agree, so each line here stops
//! compiling when its signature changes. Where an argument is an `impl Trait`, a type parameter
//! with that bound stands for all the types that a caller may pass. Nothing here is run.

#![allow(dead_code, clippy::type_complexity)]

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use jebena::components::{self, Affine, BlockAffine, Layer, MixtureProb, Softmax};
use jebena::io::{
    self, Decode, Encode, Encoding, Key, TableLookup, TableReader, TableWriter, Wave,
};
use jebena::{
    AudioStream, CuBlockMatrix, CuMatrix, CuSparseMatrix, CuSubMatrix, CuSubMatrixMut, CuTensor,
    CuVector, Device, FeatureExtractor, FolderOptions, FrameStream, Matrix, Model, ModelFolder,
    ModelOptions, Pairing, PendingProduct, Precision, Readable, Real, Result, SparseFormat,
    Transpose, Writable,
};

fn device() {
    let _: fn() -> Result<Device> = Device::cpu;
    let _: fn(usize) -> Result<Device> = Device::cpu_with_threads;
    let _: fn(usize) -> Result<Device> = Device::gpu;
    let _: fn() -> Result<usize> = Device::gpu_count;
    let _: fn(&Device) -> bool = Device::is_gpu;
    let _: fn(&Device) -> Result<()> = Device::synchronize;
}

fn matrix<T: Real, F: FnMut(usize, usize) -> T>() {
    let _: fn(usize, usize, Vec<T>) -> Result<Matrix<T>> = Matrix::<T>::new;
    let _: fn(usize, usize, F) -> Matrix<T> = Matrix::<T>::from_fn;
    let _: fn(&Matrix<T>) -> usize = Matrix::<T>::rows;
    let _: fn(&Matrix<T>) -> usize = Matrix::<T>::cols;
    let _: fn(&Matrix<T>, usize) -> &[T] = Matrix::<T>::row;
    let _: fn(&Matrix<T>) -> &[T] = Matrix::<T>::as_slice;
    let _: fn(&mut Matrix<T>) -> &mut [T] = Matrix::<T>::as_mut_slice;
    let _: fn(Matrix<T>) -> Vec<T> = Matrix::<T>::into_vec;
}

fn owned_matrix<T: Real>() {
    let _: fn(&Device, usize, usize) -> Result<CuMatrix<T>> = CuMatrix::<T>::zeros;
    let _: fn(&Device, &Matrix<T>) -> Result<CuMatrix<T>> = CuMatrix::<T>::upload;
    let _: fn(&Device, &str) -> Result<CuMatrix<T>> = CuMatrix::<T>::read;
    let _: fn(&CuMatrix<T>) -> Result<CuMatrix<T>> = CuMatrix::<T>::try_clone;
    let _: fn(
        CuMatrix<T>,
        T,
        (&Arc<CuMatrix<T>>, Transpose),
        (&Arc<CuMatrix<T>>, Transpose),
        T,
    ) -> Result<PendingProduct<T>> = CuMatrix::<T>::start_add_mat_mat;
}

fn readable_matrix<T: Real, R: Readable<T>>() {
    let _: fn(&CuMatrix<T, R>) -> usize = CuMatrix::<T, R>::rows;
    let _: fn(&CuMatrix<T, R>) -> usize = CuMatrix::<T, R>::cols;
    let _: fn(&CuMatrix<T, R>) -> usize = CuMatrix::<T, R>::stride;
    let _: fn(&CuMatrix<T, R>) -> &Device = CuMatrix::<T, R>::device;
    let _: fn(&CuMatrix<T, R>, Range<usize>, Range<usize>) -> Result<CuSubMatrix<'_, T>> =
        CuMatrix::<T, R>::range;
    let _: fn(&CuMatrix<T, R>) -> Result<Matrix<T>> = CuMatrix::<T, R>::download;
    let _: fn(&CuMatrix<T, R>, &str, Encoding) -> Result<()> = CuMatrix::<T, R>::write;
}

fn writable_matrix<T: Real, W: Writable<T>, A: Readable<T>, B: Readable<T>>() {
    let _: fn(&mut CuMatrix<T, W>, Range<usize>, Range<usize>) -> Result<CuSubMatrixMut<'_, T>> =
        CuMatrix::<T, W>::range_mut;
    let _: fn(
        &mut CuMatrix<T, W>,
        T,
        &CuMatrix<T, A>,
        Transpose,
        &CuMatrix<T, B>,
        Transpose,
        T,
    ) -> Result<()> = CuMatrix::<T, W>::add_mat_mat;
    let _: fn(
        &mut CuMatrix<T, W>,
        T,
        (&CuMatrix<T, A>, Transpose),
        (&CuMatrix<T, B>, Transpose),
        T,
        &CuVector<T>,
    ) -> Result<()> = CuMatrix::<T, W>::add_mat_mat_bias;
    let _: fn(&mut CuMatrix<T, W>, T) -> Result<()> = CuMatrix::<T, W>::fill;
    let _: fn(&mut CuMatrix<T, W>, T) -> Result<()> = CuMatrix::<T, W>::scale;
    let _: fn(&mut CuMatrix<T, W>, T) -> Result<()> = CuMatrix::<T, W>::add_scalar;
    let _: fn(&mut CuMatrix<T, W>, T) -> Result<()> = CuMatrix::<T, W>::apply_floor;
    let _: fn(&mut CuMatrix<T, W>, &CuMatrix<T, A>, Transpose) -> Result<()> =
        CuMatrix::<T, W>::copy_from_mat;
    let _: fn(&mut CuMatrix<T, W>, T, &CuMatrix<T, A>, Transpose) -> Result<()> =
        CuMatrix::<T, W>::add_mat;
    let _: fn(&mut CuMatrix<T, W>, &CuMatrix<T, A>) -> Result<()> = CuMatrix::<T, W>::mul_elements;
    let _: fn(&mut CuMatrix<T, W>, T, &CuVector<T>) -> Result<()> =
        CuMatrix::<T, W>::add_vec_to_rows;
    let _: fn(&mut CuMatrix<T, W>, T, &CuVector<T>) -> Result<()> =
        CuMatrix::<T, W>::add_vec_to_cols;
    let _: fn(&mut CuMatrix<T, W>, &CuVector<T>) -> Result<()> = CuMatrix::<T, W>::mul_cols_vec;
    let _: fn(&mut CuMatrix<T, W>, &CuVector<T>) -> Result<()> = CuMatrix::<T, W>::mul_rows_vec;
    let _: fn(&mut CuMatrix<T, W>) -> Result<()> = CuMatrix::<T, W>::apply_sigmoid;
    let _: fn(&mut CuMatrix<T, W>) -> Result<()> = CuMatrix::<T, W>::apply_tanh;
    let _: fn(&mut CuMatrix<T, W>) -> Result<()> = CuMatrix::<T, W>::apply_exp;
    let _: fn(&mut CuMatrix<T, W>) -> Result<()> = CuMatrix::<T, W>::apply_log;
    let _: fn(&mut CuMatrix<T, W>, f32) -> Result<()> = CuMatrix::<T, W>::apply_pow_abs;
    let _: fn(&mut CuMatrix<T, W>) -> Result<()> = CuMatrix::<T, W>::softmax_per_row;
    let _: fn(&mut CuMatrix<T, W>) -> Result<()> = CuMatrix::<T, W>::log_softmax_per_row;
    let _: fn(&mut CuMatrix<T, W>, &CuMatrix<T, A>, &[usize]) -> Result<()> =
        CuMatrix::<T, W>::copy_rows;
    let _: fn(&mut CuMatrix<T, W>, &CuMatrix<T, A>, &[usize]) -> Result<()> =
        CuMatrix::<T, W>::copy_cols;
    let _: fn(
        &mut CuMatrix<T, W>,
        T,
        &CuMatrix<T, A>,
        Transpose,
        &CuBlockMatrix<T>,
        Transpose,
        T,
    ) -> Result<()> = CuMatrix::<T, W>::add_mat_block;
    let _: fn(
        &mut CuMatrix<T, W>,
        T,
        &CuSparseMatrix<T>,
        Transpose,
        &CuMatrix<T, A>,
        Transpose,
        T,
    ) -> Result<()> = CuMatrix::<T, W>::add_smat_mat;
    let _: fn(
        &mut CuMatrix<T, W>,
        T,
        &CuMatrix<T, A>,
        Transpose,
        &CuSparseMatrix<T>,
        Transpose,
        T,
    ) -> Result<()> = CuMatrix::<T, W>::add_mat_smat;
}

fn cu_vector<T: Real, A: Readable<T>>() {
    let _: fn(&Device, usize) -> Result<CuVector<T>> = CuVector::<T>::zeros;
    let _: fn(&Device, &[T]) -> Result<CuVector<T>> = CuVector::<T>::upload;
    let _: fn(&Device, &str) -> Result<CuVector<T>> = CuVector::<T>::read;
    let _: fn(&CuVector<T>) -> Result<CuVector<T>> = CuVector::<T>::try_clone;
    let _: fn(&CuVector<T>) -> usize = CuVector::<T>::dim;
    let _: fn(&CuVector<T>) -> &Device = CuVector::<T>::device;
    let _: fn(&CuVector<T>) -> Result<Vec<T>> = CuVector::<T>::download;
    let _: fn(&CuVector<T>, &str, Encoding) -> Result<()> = CuVector::<T>::write;
    let _: fn(&CuVector<T>) -> &CuMatrix<T> = CuVector::<T>::as_row;
    let _: fn(&mut CuVector<T>) -> CuSubMatrixMut<'_, T> = CuVector::<T>::as_row_mut;
    let _: fn(&mut CuVector<T>, T, &CuMatrix<T, A>, T) -> Result<()> =
        CuVector::<T>::add_row_sum_mat;
    let _: fn(&mut CuVector<T>, T, &CuMatrix<T, A>, T) -> Result<()> =
        CuVector::<T>::add_col_sum_mat;
}

fn cu_block_matrix<T: Real, A: Readable<T>, B: Readable<T>>() {
    let _: fn(&Device, &[(usize, usize)]) -> Result<CuBlockMatrix<T>> = CuBlockMatrix::<T>::zeros;
    let _: fn(&Device, &[CuMatrix<T, A>]) -> Result<CuBlockMatrix<T>> =
        CuBlockMatrix::<T>::from_blocks;
    let _: fn(&Device, &[Matrix<T>]) -> Result<CuBlockMatrix<T>> = CuBlockMatrix::<T>::upload;
    let _: fn(&Device, &str) -> Result<CuBlockMatrix<T>> = CuBlockMatrix::<T>::read;
    let _: fn(&CuBlockMatrix<T>, &str, Encoding) -> Result<()> = CuBlockMatrix::<T>::write;
    let _: fn(&CuBlockMatrix<T>) -> Result<Vec<Matrix<T>>> = CuBlockMatrix::<T>::download;
    let _: fn(&CuBlockMatrix<T>) -> Result<CuBlockMatrix<T>> = CuBlockMatrix::<T>::try_clone;
    let _: fn(&mut CuBlockMatrix<T>, &mut CuBlockMatrix<T>) = CuBlockMatrix::<T>::swap;
    let _: fn(&CuBlockMatrix<T>) -> &Device = CuBlockMatrix::<T>::device;
    let _: fn(&CuBlockMatrix<T>) -> usize = CuBlockMatrix::<T>::rows;
    let _: fn(&CuBlockMatrix<T>) -> usize = CuBlockMatrix::<T>::cols;
    let _: fn(&CuBlockMatrix<T>) -> usize = CuBlockMatrix::<T>::num_blocks;
    let _: fn(&CuBlockMatrix<T>) -> usize = CuBlockMatrix::<T>::max_block_rows;
    let _: fn(&CuBlockMatrix<T>) -> usize = CuBlockMatrix::<T>::max_block_cols;
    let _: fn(&CuBlockMatrix<T>, usize) -> Result<CuSubMatrix<'_, T>> = CuBlockMatrix::<T>::block;
    let _: fn(&mut CuBlockMatrix<T>, usize) -> Result<CuSubMatrixMut<'_, T>> =
        CuBlockMatrix::<T>::block_mut;
    let _: fn(&mut CuBlockMatrix<T>, &CuMatrix<T, A>) -> Result<()> =
        CuBlockMatrix::<T>::copy_from_mat;
    let _: fn(&CuBlockMatrix<T>) -> Result<CuMatrix<T>> = CuBlockMatrix::<T>::to_dense;
    let _: fn(
        &mut CuBlockMatrix<T>,
        T,
        &CuMatrix<T, A>,
        Transpose,
        &CuMatrix<T, B>,
        Transpose,
        T,
    ) -> Result<()> = CuBlockMatrix::<T>::add_mat_mat;
}

fn cu_sparse_matrix<T: Real, A: Readable<T>, B: Readable<T>>() {
    let _: fn(
        &Device,
        SparseFormat,
        (usize, usize),
        &[usize],
        &[usize],
        Option<&[T]>,
    ) -> Result<CuSparseMatrix<T>> = CuSparseMatrix::<T>::new;
    let _: fn(&Device, &str) -> Result<CuSparseMatrix<T>> = CuSparseMatrix::<T>::read;
    let _: fn(&CuSparseMatrix<T>, &str, Encoding) -> Result<()> = CuSparseMatrix::<T>::write;
    let _: fn(&CuSparseMatrix<T>) -> usize = CuSparseMatrix::<T>::rows;
    let _: fn(&CuSparseMatrix<T>) -> usize = CuSparseMatrix::<T>::cols;
    let _: fn(&CuSparseMatrix<T>) -> usize = CuSparseMatrix::<T>::num_elements;
    let _: fn(&CuSparseMatrix<T>) -> &Device = CuSparseMatrix::<T>::device;
    let _: fn(&CuSparseMatrix<T>) -> Result<Vec<T>> = CuSparseMatrix::<T>::values;
    let _: fn(
        &mut CuSparseMatrix<T>,
        T,
        &CuMatrix<T, A>,
        Transpose,
        &CuMatrix<T, B>,
        Transpose,
        T,
    ) -> Result<()> = CuSparseMatrix::<T>::add_mat_mat;
}

fn cu_tensor<T: Real>() {
    let _: fn(&Device, &[usize]) -> Result<CuTensor<T>> = CuTensor::<T>::zeros;
    let _: fn(&Device, &[usize], Vec<T>) -> Result<CuTensor<T>> = CuTensor::<T>::upload;
    let _: fn(&CuTensor<T>) -> Result<Vec<T>> = CuTensor::<T>::download;
    let _: fn(&CuTensor<T>) -> &[usize] = CuTensor::<T>::shape;
    let _: fn(&CuTensor<T>) -> &Device = CuTensor::<T>::device;
    let _: fn(&CuTensor<T>) -> usize = CuTensor::<T>::num_matrices;
    let _: fn(&CuTensor<T>, usize) -> Result<CuSubMatrix<'_, T>> = CuTensor::<T>::matrix;
    let _: fn(&mut CuTensor<T>, usize) -> Result<CuSubMatrixMut<'_, T>> = CuTensor::<T>::matrix_mut;
    let _: fn(&CuTensor<T>, Transpose, &CuTensor<T>, Transpose, Pairing) -> Result<CuTensor<T>> =
        CuTensor::<T>::product;
    let _: fn(
        &mut CuTensor<T>,
        T,
        (&CuTensor<T>, Transpose),
        (&CuTensor<T>, Transpose),
        Pairing,
        T,
    ) -> Result<()> = CuTensor::<T>::add_mat_mat;
}

fn pending_product<T: Real>() {
    let _: fn(&PendingProduct<T>) -> bool = PendingProduct::<T>::is_done;
    let _: fn(PendingProduct<T>) -> Result<CuMatrix<T>> = PendingProduct::<T>::wait;
}

fn affine() {
    let _: fn(CuMatrix, CuVector, f32) -> Result<Affine> = Affine::new;
    let _: fn(&Device, &str) -> Result<Affine> = Affine::read;
    let _: fn(&Affine) -> &CuMatrix = Affine::weights;
    let _: fn(&Affine) -> &CuVector = Affine::bias;
}

fn block_affine() {
    let _: fn(CuBlockMatrix, CuVector, f32) -> Result<BlockAffine> = BlockAffine::new;
    let _: fn(&Device, &str) -> Result<BlockAffine> = BlockAffine::read;
    let _: fn(&BlockAffine) -> &CuBlockMatrix = BlockAffine::weights;
    let _: fn(&BlockAffine) -> &CuVector = BlockAffine::bias;
}

fn mixture_prob() {
    let _: fn(CuBlockMatrix, f32) -> MixtureProb = MixtureProb::new;
    let _: fn(&Device, &str) -> Result<MixtureProb> = MixtureProb::read;
    let _: fn(&MixtureProb) -> &CuBlockMatrix = MixtureProb::weights;
}

fn softmax() {
    let _: fn(usize) -> Softmax = Softmax::new;
}

fn key() {
    let _: fn(&Key) -> &[u8] = Key::as_bytes;
}

fn table_reader<T: Decode>() {
    let _: fn(&str) -> Result<TableReader<T>> = TableReader::<T>::open;
}

fn table_lookup<T: Decode + Clone, K: AsRef<[u8]>>() {
    let _: fn(&str) -> Result<TableLookup<T>> = TableLookup::<T>::open;
    let _: fn(&mut TableLookup<T>, K) -> Result<Option<T>> = TableLookup::<T>::get;
}

fn table_writer<K: AsRef<[u8]>, E: Encode>() {
    let _: fn(&str) -> Result<TableWriter> = TableWriter::create;
    let _: fn(&mut TableWriter, K, &E) -> Result<()> = TableWriter::write;
    let _: fn(&mut TableWriter) -> Result<()> = TableWriter::flush;
    let _: fn(TableWriter) -> Result<()> = TableWriter::finish;
}

fn wave() {
    let _: fn(&Wave) -> u32 = Wave::sample_rate;
    let _: fn(&Wave) -> usize = Wave::channels;
    let _: fn(&Wave, usize) -> &[f32] = Wave::channel;
}

fn feature_extractor() {
    let _: fn(&[&str]) -> Result<FeatureExtractor> = FeatureExtractor::mfcc;
    let _: fn(&[&str]) -> Result<FeatureExtractor> = FeatureExtractor::fbank;
    let _: fn(&FeatureExtractor) -> usize = FeatureExtractor::dim;
    let _: fn(&FeatureExtractor) -> u32 = FeatureExtractor::sample_rate;
    let _: fn(&FeatureExtractor, &[f32], u32) -> Result<Matrix> = FeatureExtractor::compute;
}

fn model() {
    let _: fn(&str, &Device, &ModelOptions) -> Result<Model> = Model::open;
    let _: fn(&Model) -> Precision = Model::precision;
    let _: fn(&Model) -> usize = Model::input_dim;
    let _: fn(&Model) -> usize = Model::ivector_dim;
    let _: fn(&Model) -> usize = Model::output_dim;
    let _: fn(&Model, &Matrix, Option<&[f32]>) -> Result<Matrix> = Model::compute;
    let _: fn(&Model) -> Result<FrameStream> = Model::stream;
}

fn frame_stream() {
    let _: fn(&mut FrameStream, &[f32]) -> Result<()> = FrameStream::set_ivector;
    let _: fn(&mut FrameStream, &Matrix) -> Result<Matrix> = FrameStream::push;
    let _: fn(FrameStream) -> Result<Matrix> = FrameStream::finish;
}

fn model_folder<P: AsRef<Path>>() {
    let _: fn(P, &Device, &FolderOptions) -> Result<ModelFolder> = ModelFolder::open;
    let _: fn(&ModelFolder) -> &Model = ModelFolder::model;
    let _: fn(&ModelFolder) -> &FeatureExtractor = ModelFolder::features;
    let _: fn(&ModelFolder, &[f32], u32) -> Result<Matrix> = ModelFolder::score;
    let _: fn(&ModelFolder, u32) -> Result<AudioStream> = ModelFolder::stream;
}

fn audio_stream() {
    let _: fn(&mut AudioStream, &[f32]) -> Result<Matrix> = AudioStream::push;
    let _: fn(AudioStream) -> Result<Matrix> = AudioStream::finish;
}

fn layer<L: Layer + ?Sized>() {
    let _: fn(&L) -> usize = L::input_dim;
    let _: fn(&L) -> usize = L::output_dim;
    let _: fn(&L, &CuMatrix) -> Result<CuMatrix> = L::propagate;
    let _: fn(&L, &CuMatrix, &CuMatrix) -> Result<CuMatrix> = L::backprop;
    let _: fn(&mut L, &CuMatrix, &CuMatrix) -> Result<()> = L::update;
    let _: fn(&L, &str, Encoding) -> Result<()> = L::write;
}

fn free_functions<D: Decode, E: Encode + ?Sized>() {
    let _: fn(&str) -> Result<D> = io::read::<D>;
    let _: fn(&str, &E, Encoding) -> Result<()> = io::write::<E>;
    let _: fn(&str, &[&dyn Layer], Encoding) -> Result<()> = components::write_network;
}
