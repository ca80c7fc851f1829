/* Functions whose shape makes the place for a probe hard to choose. They are read, never run.
 * In each, the label NAME_entrance marks the right place, and NAME_exitN those for its results. */

.macro function name
    .globl \name
    .protected \name
    .type \name, @function
    .p2align 4
\name:
    .cfi_startproc
.endm

.macro end name
    .cfi_endproc
    .size \name, . - \name
.endm

    .text

function helper
    ret
end helper

/* Entrances */

function moved_malloc
    mov %rdi, %r8
    xor %edi, %edi
    cmp $64, %r8
moved_entrance:
    ja 1f
1:  ret
end moved_malloc

function half_copied_malloc
half_copied_entrance:
    mov %edi, %esi
    shr $3, %rdi
    jz 1f
1:  ret
end half_copied_malloc

function byte_written_malloc
byte_written_entrance:
    test %rdi, %rdi
    sete %dil
    jz 1f
1:  ret
end byte_written_malloc

function implicit_write_calloc
implicit_write_entrance:
    mov %rdi, %rax
    xor %edi, %edi
    mul %rsi
    jo 1f
1:  ret
end implicit_write_calloc

function unmodelled_malloc
unmodelled_entrance:
    xor %eax, %eax
    stosq
    jz 1f
1:  ret
end unmodelled_malloc

function call_first_malloc
call_first_entrance:
    sub $8, %rsp
    call helper
    add $8, %rsp
    ret
end call_first_malloc

function call_first_free
    sub $8, %rsp
call_first_free_entrance:
    call helper
    add $8, %rsp
    ret
end call_first_free

function rewrites_return_malloc
rewrites_return_entrance:
    mov %rax, (%rsp)
    jz 1f
1:  ret
end rewrites_return_malloc

function loop_malloc
loop_entrance:
    xor %eax, %eax
1:  inc %eax
    cmp $3, %eax
    jne 1b
    ret
end loop_malloc

function loop_to_probe_malloc
loop_to_probe_entrance:
    test %rdi, %rdi
1:  jz 2f
    dec %rdi
    jmp 1b
2:  ret
end loop_to_probe_malloc

function cold_loop_malloc
cold_loop_entrance:
    xor %eax, %eax
.Lretry:
    test %rdi, %rdi
    jz cold_part
    ret
end cold_loop_malloc

function cold_part
    inc %rdi
    jmp .Lretry
end cold_part

function handler_loop_malloc
handler_loop_entrance:
    xor %eax, %eax
1:  test %rdi, %rdi
    jz 2f
2:  ret
    jmp 1b /* only an exception could lead here */
end handler_loop_malloc

function switch_malloc
switch_entrance:
    test %rdi, %rdi
    jz 1f
    jmp *%rax
1:  ret
end switch_malloc

function undecodable_malloc
undecodable_entrance:
    test %rdi, %rdi
    jz 1f
    .byte 0x06
1:  ret
end undecodable_malloc

function marked_malloc
    endbr64
    .byte 0x0f, 0x1f, 0x44, 0x00, 0x00 /* the five-byte nop */
marked_entrance:
    sub $8, %rsp
    ud2
end marked_malloc

function short_nop_malloc
    endbr64
short_nop_entrance:
    nop
    ret
end short_nop_malloc

function wide_push_malloc
wide_push_entrance:
    pushq $0
    push %rbx
    ud2
end wide_push_malloc

function locked_malloc
    lock incl (%rax)
locked_entrance:
    ret
end locked_malloc

function trapping_malloc
    ud2
end trapping_malloc

/* Stubs */

function stubs_malloc
stubs_entrance:
    push %rbx
    ud2
end stubs_malloc

function stubs_memalign /* malloc will see the same size */
    mov %rsi, %rdi
    jmp stubs_malloc
end stubs_memalign

function stubs_pvalloc /* malloc would see another */
stubs_pvalloc_entrance:
    add $4095, %rdi
    jmp stubs_malloc
end stubs_pvalloc

    .globl stubs_valloc
    .type stubs_valloc, @gnu_indirect_function
stubs_valloc:
    lea stubs_malloc(%rip), %rax
    ret

/* Exits */

function tail_malloc
tail_entrance:
    jz tail_part
    mov (%rdi), %rax
tail_exit1:
    ret
end tail_malloc

function tail_part
    call helper
tail_exit2:
    ret
end tail_part

function settled_malloc
settled_entrance:
    push %rbx
    pop %rbx
    mov (%rdi), %r9
settled_exit1:
    jb 2f
1:  mov %r9, %rax
    ret
2:  mov %edx, (%rdi)
settled_exit2:
    jmp 1b
end settled_malloc

function one_sided_malloc
one_sided_entrance:
    push %rbx
    pop %rbx
    jb 1f
    mov %r9, %rax
one_sided_exit1:
    ret
1:  mov %r8, %rax
one_sided_exit2:
    ret
end one_sided_malloc

function untaken_malloc
untaken_entrance:
    push %rbx
    pop %rbx
untaken_exit1:
    je 1f
    mov %r9, %rax
    ret
1:  mov %r8, %rax
untaken_exit2:
    ret
end untaken_malloc

function framed_malloc
framed_entrance:
    push %rbx
    jb 1f
1:  pop %rbx
framed_exit1:
    ret
end framed_malloc

function restoring_malloc
restoring_entrance:
    push %rax
    pop %rax
    jb 1f
1:  mov %r10, %rbp
restoring_exit1:
    ret
end restoring_malloc

function clashing_malloc
clashing_entrance:
    jb 1f /* the result is final here, but the place is taken */
1:
clashing_exit1:
    ret
end clashing_malloc

function clearing_malloc
clearing_entrance:
    push %rbx
    pop %rbx
clearing_exit1:
    jmp memset@PLT
end clearing_malloc

/* Pools */

function computed_get
    jmp *%rax
end computed_get

function inside_get
    jz 1f + 1 /* the bytes of a return, inside another instruction */
1:  mov $0xc3, %al
    ret
end inside_get

function endless_get
    push %rbx
    .fill 1000000, 1, 0x90
    ret
end endless_get

#ifdef THROWS
function thrower
    jmp __cxa_throw@PLT
end thrower
#endif

    .section .note.GNU-stack, "", @progbits
