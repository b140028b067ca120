# Every directive and operator, for comparison with llvm-mc.
	.amdgcn_target "amdgcn-amd-amdhsa--gfx942:sramecc+:xnack-"
	.amdhsa_code_object_version 6
	.ident "a; string // with /* comments */ in it"

	.set FOUR, 4
	.equ EIGHT, 2 * FOUR
	TWELVE = FOUR + EIGHT
	.set EARLY, LATE + 1

	.macro add_all first:req, step=1, rest:vararg
	s_add_u32 \first, \first, \step
	.ifnb \rest
	.irp register, \rest
	s_add_u32 \first, \first, \register
	.endr
	.endif
	.endm

	.macro count_down register
.Lagain\@\():
	s_sub_u32 \register, \register, 1
	s_cbranch_scc0 .Lagain\@
	.endm

	.text
	.globl outside
	.weak "odd \"name\", é"
	.hidden "odd \"name\", é"
"odd \"name\", é": first: second:	s_mov_b32 s0, TWELVE /* a comment
	over two lines */
	s_mov_b32 s[FOUR + 1], (EIGHT << 8) | 3
	add_all s0
	add_all s1 2
	add_all s2, step=3
	add_all s3, 4, s4, s5
	count_down s0
	count_down s1
1:	s_cbranch_scc1 1f
	s_branch 1b
1:	s_branch 1b
	s_getpc_b64 s[0:1]
.Lhere:
	s_add_u32 s0, s0, (.Lfar - .Lhere) & 4294967295
	s_addc_u32 s1, s1, (.Lfar - .Lhere) >> 32
	s_mov_b32 s0, outside@abs32@lo
	s_mov_b32 s1, outside@abs32@hi+8
	s_add_u32 s0, s0, "odd \"name\", é"@rel32@lo-16
	s_add_u32 s0, s0, .Lfar
	s_add_u32 s0, s0, outside
	.reloc .+4, R_AMDGPU_ABS32, outside+3
	.long 0xbe8000ff, 0
	.long 0xffffffff
	.p2align 6
.Lfar:
	.if FOUR == 5
	not assembled
	.elseif FOUR == 4
	.ifdef NOWHERE
	nor this
	.else
	s_nop 1
	.endif
	.else
	nor this
	.endif
	.ifc a, a
	s_nop 2
	.endif
	.balign 32
	s_endpgm
	.p2alignl 7, 0xbf800003
	.fill 20, 4, 0xbf800000

	.pushsection .rodata.numbers,"a",@progbits
	.byte 1, -1, 255, 'a', ';'
	.short 0x1234, -2
	.p2align 3, 0xee
	.long 010, 0b101, EARLY, LATE, .Lfar - first, max(1, EARLY, 3), or(1, 6), alignto(9, 8)
	.long 1 + 2 * 3, 1 | 2 + 4, 7 / 2, -7 / 2, -7 % 4, 1 << 2 + 1, ~0, !5, 3 > 2, 2 && 0, 2 || 0, 6 ^ 3
	.long totalnumvgprs(3, 5), extrasgprs(1, 0, 0)
	.quad 0xffffffffffffffff, -1 >> 60
	.float 1.5, -0.1
	.double 1e100
	.ascii "a\tb\\\"\101\x41", "c"
	.asciz "é"
	.space 3, 7
	.skip 2
	.fill 3, 2, 0x1234
	.p2align 12, 0, 4
	.uleb128 300
	.sleb128 -300
	.popsection
	s_nop 3

	.data
	.protected table
	.globl table
table:
	.quad first + 4, outside - 8, table
	.long outside - .
	.quad first - .
	.section .bss.big,"aw",@nobits
	.long 0
	.zero 100000
	.previous
	.byte 9
	.local common
	.comm common, 12, 8

	.set LATE, 41
