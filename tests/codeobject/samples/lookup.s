// out[i] = twice(squares[i]) + *pointer, and calls counts the launches.
// It reaches each of its globals in another way, so that every kind of link is needed for the right answer.

	.amdgcn_target "amdgcn-amd-amdhsa--gfx1100"
	.amdhsa_code_object_version 5

	.macro address_of low, high, symbol, kind=rel32
	s_getpc_b64 s[\low:\high]
	s_add_u32 s\low, s\low, \symbol@\kind@lo+4
	s_addc_u32 s\high, s\high, \symbol@\kind@hi+12
	.endm

	.section .text.helpers,"ax",@progbits
	.p2align 2
	.type twice,@function
twice:
	v_add_nc_u32 v1, v1, v1
	s_setpc_b64 s[14:15]
	.size twice, .-twice

	.text
	.globl lookup
	.p2align 8
	.type lookup,@function
lookup:
	s_load_b64 s[2:3], s[0:1], 0
	address_of 4, 5, squares
	address_of 6, 7, pointer, gotpcrel32
	address_of 8, 9, twice
	address_of 10, 11, calls
	v_lshlrev_b32 v0, 2, v0
	global_load_b32 v1, v0, s[4:5]
	.rept 2                             ; From the GOT to the pointer, and from there to what it points at.
	s_load_b64 s[6:7], s[6:7], 0
	s_waitcnt lgkmcnt(0)
	.endr
	s_load_b32 s6, s[6:7], 0
	s_waitcnt vmcnt(0) lgkmcnt(0)
	s_swappc_b64 s[14:15], s[8:9]
	v_add_nc_u32 v1, s6, v1
	global_store_b32 v0, v1, s[2:3]
	v_cmpx_eq_u32 0, v0
	s_cbranch_execz .Ldone
	v_mov_b32 v1, 1
	global_atomic_add_u32 v0, v1, s[10:11]
.Ldone:
	s_endpgm
.Lend:
	.size lookup, .Lend-lookup

	.rodata
	.p2align 6
	.amdhsa_kernel lookup
		.amdhsa_user_sgpr_kernarg_segment_ptr 1
		.amdhsa_kernarg_size 8
		.amdhsa_wavefront_size32 1
		.amdhsa_next_free_vgpr .amdgcn.next_free_vgpr
		.amdhsa_next_free_sgpr .amdgcn.next_free_sgpr
	.end_amdhsa_kernel

	.type squares,@object
squares:
	i = 0
	.rept 8
	.long i * i
	i = i + 1
	.endr
	.size squares, .-squares

	.data
	.globl pointer
	.p2align 3
pointer:
	.quad squares + 4 * 7

	.bss
	.p2align 2
calls:
	.zero 4

	.amdgpu_metadata
---
amdhsa.version: [1, 2]
amdhsa.kernels:
  - .name: lookup
    .symbol: lookup.kd
    .kernarg_segment_size: 8
    .kernarg_segment_align: 8
    .group_segment_fixed_size: 0
    .private_segment_fixed_size: 0
    .wavefront_size: 32
    .sgpr_count: 16
    .vgpr_count: 2
    .max_flat_workgroup_size: 64
    .args:
      - { .name: out, .offset: 0, .size: 8, .value_kind: global_buffer, .address_space: global }
...
	.end_amdgpu_metadata
