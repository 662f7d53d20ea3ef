use jebena::components::{Affine, BlockAffine, Layer, MixtureProb, Softmax, write_network};
use jebena::io::Encoding;
use jebena::{CuBlockMatrix, CuMatrix, CuVector, Device, Matrix, Model, ModelOptions, Result};

use crate::{devices, path, scattered};

const FRAMES: usize = 7;
const RATE: f32 = 0.01;

/// A layer as a function of its parameters, which are listed in one vector.
type Maker<L> = fn(&Device, &[f32]) -> Result<L>;

fn affine(device: &Device, values: &[f32]) -> Result<Affine> {
    Affine::new(
        CuMatrix::upload(device, &Matrix::new(4, 6, values[..24].to_vec())?)?,
        CuVector::upload(device, &values[24..])?,
        RATE,
    )
}

fn block_affine(device: &Device, values: &[f32]) -> Result<BlockAffine> {
    let blocks = [
        Matrix::new(3, 2, values[..6].to_vec())?,
        Matrix::new(3, 2, values[6..12].to_vec())?,
    ];
    BlockAffine::new(
        CuBlockMatrix::upload(device, &blocks)?,
        CuVector::upload(device, &values[12..])?,
        RATE,
    )
}

/// The parameters are the logarithms of the weights, up to a constant for each column.
fn mixture(device: &Device, logs: &[f32]) -> Result<MixtureProb> {
    let block = |rows: usize, cols: usize, logs: &[f32]| {
        Matrix::from_fn(rows, cols, |row, col| {
            logs[row * cols + col].exp()
                / (0..rows)
                    .map(|other| logs[other * cols + col].exp())
                    .sum::<f32>()
        })
    };
    Ok(MixtureProb::new(
        CuBlockMatrix::upload(device, &[block(3, 2, logs), block(2, 4, &logs[6..])])?,
        RATE,
    ))
}

/// The derivatives of `objective` by central differences.
fn slopes(at: &[f32], objective: impl Fn(&[f32]) -> Result<f32>) -> Result<Vec<f32>> {
    const STEP: f32 = 0.02;
    let moved = |index, step| {
        objective(
            &at.iter()
                .enumerate()
                .map(|(other, x)| if other == index { x + step } else { *x })
                .collect::<Vec<_>>(),
        )
    };
    (0..at.len())
        .map(|index| Ok((moved(index, STEP)? - moved(index, -STEP)?) / (2.0 * STEP)))
        .collect()
}

fn assert_near(got: &[f32], wanted: &[f32], tolerance: f32) {
    assert!(
        got.len() == wanted.len()
            && got
                .iter()
                .zip(wanted)
                .all(|(got, wanted)| (got - wanted).abs() < tolerance),
        "{got:?}\n{wanted:?}"
    );
}

/// `backprop` must give the slopes by the input, and `update` must move the parameters along theirs.
fn check_gradients<L: Layer>(make: Maker<L>, count: usize) -> Result<()> {
    for device in devices() {
        let parameters = scattered(1, count, 1).into_vec();
        let mut layer = make(&device, &parameters)?;
        let (input, weights) = (
            scattered(FRAMES, layer.input_dim(), 2),
            scattered(FRAMES, layer.output_dim(), 3),
        );
        let output = |layer: &L, input: &[f32]| {
            layer
                .propagate(&CuMatrix::upload(
                    &device,
                    &Matrix::new(FRAMES, layer.input_dim(), input.to_vec())?,
                )?)?
                .download()
        };
        let objective = |layer: &L, input: &[f32]| {
            Ok(output(layer, input)?
                .as_slice()
                .iter()
                .zip(weights.as_slice())
                .map(|(y, weight)| y * weight)
                .sum())
        };
        let (x, derivative) = (
            CuMatrix::upload(&device, &input)?,
            CuMatrix::upload(&device, &weights)?,
        );
        assert_near(
            layer.backprop(&x, &derivative)?.download()?.as_slice(),
            &slopes(input.as_slice(), |input| objective(&layer, input))?,
            1e-3,
        );

        let by_parameters = slopes(&parameters, |parameters| {
            objective(&make(&device, parameters)?, input.as_slice())
        })?;
        let stepped: Vec<f32> = parameters
            .iter()
            .zip(by_parameters)
            .map(|(value, slope)| value + RATE * slope)
            .collect();
        layer.update(&x, &derivative)?;
        assert_near(
            output(&layer, input.as_slice())?.as_slice(),
            output(&make(&device, &stepped)?, input.as_slice())?.as_slice(),
            2e-5,
        );
    }
    Ok(())
}

#[test]
fn gradients_match_finite_differences() -> Result<()> {
    check_gradients(affine, 28)?;
    check_gradients(block_affine, 18)?;
    check_gradients(mixture, 14)?;
    check_gradients(|_, _| Ok(Softmax::new(5)), 0)
}

#[test]
fn a_mixture_stays_a_distribution_after_any_step() -> Result<()> {
    for device in devices() {
        let mut layer = mixture(&device, scattered(1, 14, 1).as_slice())?;
        layer.learning_rate = 1e6;
        layer.update(
            &CuMatrix::upload(&device, &scattered(FRAMES, 6, 2))?,
            &CuMatrix::upload(&device, &scattered(FRAMES, 5, 3))?,
        )?;
        let weights = layer.weights().to_dense()?.download()?;
        assert!(weights.as_slice().iter().all(|&weight| weight >= 0.0));
        assert_near(
            &(0..6)
                .map(|col| (0..5).map(|row| weights[(row, col)]).sum())
                .collect::<Vec<_>>(),
            &[1.0; 6],
            1e-6,
        );
    }
    Ok(())
}

#[test]
fn saved_layers_compute_the_same_when_read_and_in_the_engine() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let (values, file, input) = (
        scattered(1, 28, 1).into_vec(),
        path(&folder, "layer"),
        scattered(FRAMES, 6, 2),
    );
    for device in devices() {
        let (first, second, last) = (
            affine(&device, &values)?,
            block_affine(&device, &values[..18])?,
            mixture(&device, &values)?,
        );
        let run = |layers: &[&dyn Layer]| {
            layers
                .iter()
                .try_fold(CuMatrix::upload(&device, &input)?, |x, layer| {
                    layer.propagate(&x)
                })?
                .download()
        };
        let layers: [&dyn Layer; 4] = [&first, &second, &Softmax::new(6), &last];
        let first = first
            .write(&file, Encoding::Binary)
            .and_then(|()| Affine::read(&device, &file))?;
        let second = second
            .write(&file, Encoding::Binary)
            .and_then(|()| BlockAffine::read(&device, &file))?;
        let last = last
            .write(&file, Encoding::Binary)
            .and_then(|()| MixtureProb::read(&device, &file))?;
        assert_eq!(
            run(&[&first, &second, &Softmax::new(6), &last])?,
            run(&layers)?
        );
        assert!(
            Affine::read(&device, &file).is_err()
                && write_network(&file, &[&first, &last], Encoding::Text).is_err()
        );

        write_network(&file, &layers, Encoding::Text)?;
        assert_near(
            Model::open(&file, &device, &ModelOptions::default())?
                .compute(&input, None)?
                .as_slice(),
            run(&layers)?.as_slice(),
            1e-5,
        );
    }
    Ok(())
}
