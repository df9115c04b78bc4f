//! How our work takes its turn among burn's: as an opaque operation of its fusion stream, which is queued on CubeCL's
//! own CUDA stream, in CubeCL's memory. So graphs record it, and its failures surface where its result is read.

use std::sync::Arc;

use burn::Tensor;
use burn::backend::fusion::custom::{
    CustomOpIr, HandleContainer, Operation, OperationIr, OperationOutput, StreamId, TensorIr,
};
use burn::backend::fusion::{ExecutionError, FusionBackend, FusionRuntime, FusionTensor};
use burn::tensor::{DType, Int};
use burn_cubecl::cubecl::cuda::CudaRuntime;
use burn_cubecl::cubecl::server::{BufferBinding, ServerError};
use burn_cubecl::kernel::into_contiguous;
use burn_cubecl::ops::numeric::empty_device_contiguous_dtype;
use burn_cubecl::{Cube, CubeBackend};
use cubecl_common::device_handle::DeviceHandle;
use cubecl_server::id::KernelId;
use cubecl_server::runtime::Runtime;
use cubecl_server::stream::{ExecuteScope, WriteScoped};
use cudarc::driver::sys::CUstream;

type Server = <CudaRuntime as Runtime>::Server;
type Fused = <CubeBackend as FusionBackend>::FusionRuntime;

/// An address on the device. That of an absent operand is 0.
pub type Address = u64;
/// What NVIDIA's libraries said.
pub type Failure = Box<dyn std::error::Error>;

/// A tensor of any rank and kind.
pub struct Operand(FusionTensor<Fused>);

impl Operand {
    pub fn of<const D: usize>(tensor: Tensor<D>) -> Option<Self> {
        Some(Self(tensor.try_into_primitive::<Cube>().expect("it is a plain tensor on a GPU")))
    }

    pub fn of_integers(tensor: Tensor<1, Int>) -> Self {
        Self(tensor.try_into_primitive::<Cube>().expect("it is on a GPU"))
    }
}

/// Where an operation puts its work. It is used on the device's own thread, whose context is current.
pub struct Queue {
    pub device: usize,
    pub stream: CUstream,
    /// That of the operands and the result.
    pub dtype: DType,
}

impl Queue {
    /// So many elements further on.
    pub fn past(&self, address: Address, elements: usize) -> Address {
        if address == 0 { 0 } else { address + (elements * self.dtype.size()) as Address }
    }
}

type Work = dyn Fn(&Queue, &[Address]) -> Result<(), Failure> + Send + Sync;

struct Waiting {
    inputs: Vec<Option<TensorIr>>,
    output: TensorIr,
    scratch: Vec<usize>,
    work: Arc<Work>,
}

/// A new tensor of the first operand's type. `work` is given its address, those of the operands, which are dense, and
/// those of buffers with as many bytes as `scratch` says.
pub fn operation<const D: usize, const N: usize, const S: usize>(
    operands: [Option<Operand>; N],
    shape: [usize; D],
    scratch: [usize; S],
    work: impl Fn(&Queue, Address, [Address; N], [Address; S]) -> Result<(), Failure> + Send + Sync + 'static,
) -> Tensor<D> {
    let Operand(first) = operands[0].as_ref().expect("the first operand is not optional");
    let (client, dtype) = (first.client.clone(), first.dtype);
    let output = TensorIr::uninit(client.create_empty_handle(), shape.into(), dtype);
    let inputs = operands.map(|operand| operand.map(|Operand(tensor)| tensor.into_ir())).to_vec();
    let present: Vec<_> = inputs.iter().flatten().cloned().collect();
    assert!(present.iter().all(|it| it.dtype == dtype || it.dtype.is_int()), "the operands are of several types");
    let listed = OperationIr::Custom(CustomOpIr::new("glyph", &present, std::slice::from_ref(&output)));
    let work = Arc::new(move |queue: &Queue, all: &[Address]| {
        work(queue, all[N], std::array::from_fn(|index| all[index]), std::array::from_fn(|index| all[N + 1 + index]))
    });
    let waiting = Waiting { inputs, output, scratch: scratch.into(), work };
    Tensor::from_primitive::<Cube>(client.register(StreamId::current(), listed, waiting).output())
}

impl std::fmt::Debug for Waiting {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "an operation of glyph-nn that makes {:?}", self.output)
    }
}

impl Operation<Fused> for Waiting {
    fn execute(
        &self,
        handles: &mut HandleContainer<<Fused as FusionRuntime>::FusionHandle>,
    ) -> Result<(), ExecutionError> {
        let mut dense = |input| into_contiguous(handles.get_float_tensor::<CubeBackend>(input));
        let inputs: Vec<_> = self.inputs.iter().map(|input| input.as_ref().map(&mut dense)).collect();
        let first = inputs[0].as_ref().expect("the first operand is not optional");
        let (client, dtype) = (first.client.clone(), self.output.dtype);
        let output =
            empty_device_contiguous_dtype(client.clone(), first.device.clone(), self.output.shape.clone(), dtype);
        let scratch = self.scratch.iter().map(|&bytes| client.empty(bytes));
        let written: Vec<_> = [output.handle.clone()].into_iter().chain(scratch).map(|it| it.binding()).collect();
        let read: Vec<_> = inputs.into_iter().map(|input| input.map(|it| it.handle.binding())).collect();
        let (device, stream, work) = (client.service_id().device, StreamId::current(), self.work.clone());
        if output.meta.shape().num_elements() > 0 {
            DeviceHandle::<Server>::new(device).submit(move |server| {
                let (name, results) = (KernelId::new::<Self>(), written[..1].to_vec());
                ExecuteScope::launching(server, name, stream, read.iter().flatten(), results).execute(|server| {
                    let all: Vec<_> = read.iter().map(Option::as_ref).chain(written.iter().map(Some)).collect();
                    let (stream, addresses) = locate(server, stream, &all)?;
                    work(&Queue { device: device.index_id.into(), stream, dtype }, &addresses).map_err(|failure| {
                        ServerError::Generic { reason: failure.to_string(), backtrace: Default::default() }
                    })
                });
            });
        }
        handles.register_float_tensor::<CubeBackend>(&self.output.id, output);
        Ok(())
    }
}

/// Makes the stream wait for whoever wrote the buffers, and tells a graph that is being recorded to keep them.
fn locate(
    server: &mut Server,
    stream: StreamId,
    buffers: &[Option<&BufferBinding>],
) -> Result<(CUstream, Vec<Address>), ServerError> {
    let mut streams = server.write_streams().resolve(stream, buffers.iter().flatten().copied())?;
    let mut address = |buffer: &BufferBinding| {
        streams.current().capturing.touch(buffer.stream, buffer.memory.descriptor().location());
        let memory = &mut streams.get(&buffer.stream).memory_management_gpu;
        memory.get_resource(buffer.memory.clone(), buffer.offset_start, buffer.offset_end).map(|found| found.ptr)
    };
    let addresses = buffers.iter().map(|buffer| buffer.map_or(Ok(0), &mut address)).collect::<Result<_, _>>()?;
    Ok((streams.current().sys, addresses))
}
