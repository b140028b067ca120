// OpenCL's work-item functions and barriers, for machines that have clang but not ROCm's device libraries.

#define __WS_FUNCTION __attribute__((overloadable, always_inline, nodebug)) __inline__
#define __WS_BY_AXIS(builtin, otherwise) \
    (axis == 0 ? builtin##_x() : axis == 1 ? builtin##_y() : axis == 2 ? builtin##_z() : otherwise)

// In the dispatch packet, the low bits of the second half-word count the dimensions, and the group's sizes follow.
#define __WS_PACKET ((__constant ushort *)__builtin_amdgcn_dispatch_ptr())

__WS_FUNCTION uint get_work_dim(void) { return __WS_PACKET[1] & 3; }
__WS_FUNCTION size_t get_local_id(uint axis) { return __WS_BY_AXIS(__builtin_amdgcn_workitem_id, 0); }
__WS_FUNCTION size_t get_group_id(uint axis) { return __WS_BY_AXIS(__builtin_amdgcn_workgroup_id, 0); }
__WS_FUNCTION size_t get_global_size(uint axis) { return __WS_BY_AXIS(__builtin_amdgcn_grid_size, 1); }
__WS_FUNCTION size_t get_enqueued_local_size(uint axis) { return axis < 3 ? __WS_PACKET[2 + axis] : 1; }

__WS_FUNCTION size_t get_global_offset(uint axis) {
    __constant ulong *hidden = (__constant ulong *)__builtin_amdgcn_implicitarg_ptr();
    return axis < 3 ? hidden[(__WS_VERSION == 4 ? 0 : 5) + axis] : 0;
}

__WS_FUNCTION size_t get_global_id(uint axis) {
    return get_group_id(axis) * get_enqueued_local_size(axis) + get_local_id(axis) + get_global_offset(axis);
}

__WS_FUNCTION size_t get_num_groups(uint axis) {
    return ((uint)get_global_size(axis) - 1) / (uint)get_enqueued_local_size(axis) + 1;
}

// The last group along an axis may be partial.
__WS_FUNCTION size_t get_local_size(uint axis) {
    uint whole = get_enqueued_local_size(axis), left = get_global_size(axis) - get_group_id(axis) * whole;
    return left < whole ? left : whole;
}

__WS_FUNCTION void mem_fence(cl_mem_fence_flags flags) { __builtin_amdgcn_fence(__ATOMIC_ACQ_REL, "workgroup"); }

__WS_FUNCTION void barrier(cl_mem_fence_flags flags) {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}
