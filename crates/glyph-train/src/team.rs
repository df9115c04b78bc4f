//! Several processes, one for each device, over MPI's collectives or NCCL's.

use std::ops::Range;

use burn::Tensor;
use glyph_nn::{Compute, DeviceChoice, to_host};
#[cfg(feature = "mpi")]
use mpi::traits::{Communicator, CommunicatorCollectives};

use crate::TrainError;

/// The processes that train one model. The default is one alone.
#[derive(Default)]
pub struct Team {
    #[cfg(feature = "nccl")]
    nccl: Option<cudarc::nccl::Comm>,
    #[cfg(feature = "mpi")]
    universe: Option<mpi::environment::Universe>,
    rank: usize,
    others: usize,
    /// Among the processes on the same machine.
    local_rank: usize,
}

/// Whether `mpirun` or Slurm's `srun` started several of this program.
fn launched() -> bool {
    ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"]
        .iter()
        .any(|name| std::env::var(name).is_ok_and(|count| count != "1"))
}

impl Team {
    /// The processes that `mpirun` or `srun` started, or else this one alone. Call it once, and keep to its thread.
    pub fn join() -> Result<Self, TrainError> {
        if !launched() {
            return Ok(Self::default());
        }
        #[cfg(feature = "mpi")]
        if let Some((universe, _)) = mpi::initialize_with_threading(mpi::Threading::Funneled) {
            let world = universe.world();
            let [rank, size, local_rank] =
                [world.rank(), world.size(), world.split_shared(0).rank()].map(|it| it as usize);
            if size == 1 {
                return Err(TrainError::Team("MPI sees none of the other processes; with srun, try --mpi=pmix".into()));
            }
            return Ok(Self {
                #[cfg(feature = "nccl")]
                nccl: None,
                universe: Some(universe),
                rank,
                others: size - 1,
                local_rank,
            });
        }
        Err(TrainError::Team("several processes need MPI, once each; build with `--features mpi`".into()))
    }

    /// This process's number, from 0. The first writes the run's folder.
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// The number of processes.
    pub fn size(&self) -> usize {
        self.others + 1
    }

    /// The best device, or with CUDA the one whose number is this process's on its machine.
    pub fn best_device(&self) -> DeviceChoice {
        match DeviceChoice::best() {
            // Slurm may show each process only its own.
            DeviceChoice::Cuda(_) if DeviceChoice::Cuda(self.local_rank).is_present() => {
                DeviceChoice::Cuda(self.local_rank)
            }
            best => best,
        }
    }

    /// Uses NCCL from now on, if it is compiled in and this is a CUDA device. Every process must call it, or none.
    #[cfg_attr(not(feature = "nccl"), allow(unused_variables))]
    pub fn connect(&mut self, compute: &Compute) -> Result<(), TrainError> {
        #[cfg(feature = "nccl")]
        if let (Some(universe), DeviceChoice::Cuda(index)) = (&self.universe, compute.choice()) {
            use cudarc::nccl::{Comm, Id};
            use mpi::traits::Root;
            let mut id = *Id::new().map_err(nccl_failure)?.internal();
            universe.world().process_at_rank(0).broadcast_into(&mut id[..]);
            let stream =
                cudarc::driver::CudaContext::new(index).and_then(|it| it.new_stream()).map_err(nccl_failure)?;
            self.nccl = Some(Comm::from_rank(stream, self.rank, self.size(), Id::uninit(id)).map_err(nccl_failure)?);
        }
        Ok(())
    }

    /// Ends every process, because the others would wait for this one for ever. Alone, it does nothing.
    pub fn abandon(&self) {
        #[cfg(feature = "mpi")]
        if let Some(universe) = &self.universe {
            universe.world().abort(1);
        }
    }

    /// This process's places in a batch.
    pub(crate) fn places(&self, batch: usize) -> Result<Range<usize>, TrainError> {
        let (size, each) = (self.size(), batch / self.size());
        match batch.is_multiple_of(size) {
            true => Ok(self.rank * each..(self.rank + 1) * each),
            false => Err(TrainError::Recipe(format!("a `batch` of {batch} does not divide among {size} processes"))),
        }
    }

    /// Adds up every process's values.
    pub fn sum(&self, values: Vec<f32>) -> Result<Vec<f32>, TrainError> {
        #[cfg(feature = "nccl")]
        if let Some(nccl) = &self.nccl {
            let mut buffer = nccl.stream().clone_htod(&values).map_err(nccl_failure)?;
            nccl.all_reduce_in_place(&mut buffer, &cudarc::nccl::ReduceOp::Sum).map_err(nccl_failure)?;
            let sums = nccl.stream().clone_dtoh(&buffer).map_err(nccl_failure)?;
            return nccl.stream().synchronize().map(|()| sums).map_err(nccl_failure);
        }
        #[cfg(feature = "mpi")]
        if let Some(universe) = &self.universe {
            let mut sums = vec![0.0; values.len()];
            universe.world().all_reduce_into(&values[..], &mut sums[..], mpi::collective::SystemOperation::sum());
            return Ok(sums);
        }
        Ok(values)
    }

    /// Each process's `value`, in the order of their ranks.
    pub(crate) fn each(&self, value: f32) -> Result<Vec<f32>, TrainError> {
        self.sum((0..self.size()).map(|rank| if rank == self.rank { value } else { 0.0 }).collect())
    }

    pub(crate) fn mean(&self, tensor: Tensor<1>, compute: &Compute) -> Result<Tensor<1>, TrainError> {
        if self.others == 0 {
            return Ok(tensor);
        }
        let shape = tensor.dims();
        Ok(compute.exact().tensor(self.sum(to_host(tensor)?)?, shape) / self.size() as f32)
    }

    /// Every process's rows, in `f32` and in the order of their ranks, for a loss that each of them computes whole.
    pub fn gather(&self, rows: Tensor<2>, compute: &Compute) -> Result<Tensor<2>, TrainError> {
        if self.others == 0 {
            return Ok(rows);
        }
        let [count, width] = rows.dims();
        let counts = self.each(count as f32)?;
        let [before, total] = [&counts[..self.rank], &counts].map(|counts| counts.iter().sum::<f32>() as usize);
        let mut all = vec![0.0; total * width];
        all[before * width..][..count * width].copy_from_slice(&to_host(rows.clone().inner())?);
        let all = compute.exact().tensor(self.sum(all)?, [total, width]);
        // Only this process has a gradient for its rows, and gradients are averaged. This is zero, but has that slope.
        let slope = (rows.clone() - rows.inner()) * self.size() as f32;
        Ok(all.clone().slice_assign(before..before + count, all.narrow(0, before, count) + slope))
    }
}

impl Drop for Team {
    /// Leaving in the usual way waits for the others, who would be waiting for this one.
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.abandon();
        }
    }
}

#[cfg(feature = "nccl")]
fn nccl_failure(error: impl std::fmt::Debug) -> TrainError {
    TrainError::Team(format!("NCCL failed: {error:?}"))
}
