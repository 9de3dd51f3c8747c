// A fake CUDA runtime. It knows each allocation's size, and a download arrives only once the stream is waited for.
#pragma once

#include <cstdlib>
#include <cstring>
#include <functional>
#include <map>
#include <vector>

enum cudaError_t { cudaSuccess, cudaErrorInvalidValue };
enum cudaMemcpyKind { cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost };
struct CUstream_st {
  std::vector<std::function<void()>> downloads;
};
using cudaStream_t = CUstream_st*;

inline std::map<const void*, size_t> allocations;

inline const char* cudaGetErrorString(cudaError_t) { return "invalid argument"; }
inline cudaError_t cudaStreamCreate(cudaStream_t* stream) { return *stream = new CUstream_st, cudaSuccess; }
inline cudaError_t cudaStreamDestroy(cudaStream_t stream) { return delete stream, cudaSuccess; }
inline cudaError_t cudaMalloc(void** at, size_t bytes) { return allocations[*at = malloc(bytes)] = bytes, cudaSuccess; }
inline cudaError_t cudaFree(void* at) { return allocations.erase(at), free(at), cudaSuccess; }

inline cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind, cudaStream_t stream) {
  if (allocations[kind == cudaMemcpyHostToDevice ? to : from] < bytes) return cudaErrorInvalidValue;
  if (kind == cudaMemcpyHostToDevice)
    memcpy(to, from, bytes);
  else
    stream->downloads.push_back([=] { memcpy(to, from, bytes); });
  return cudaSuccess;
}

inline cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  for (const auto& download : stream->downloads) download();
  return stream->downloads.clear(), cudaSuccess;
}
