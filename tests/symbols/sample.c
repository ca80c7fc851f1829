/* A library that tells its caller the lines of its own calls, innermost first. */

typedef void note_call(int first_line, int second_line, int third_line);

static volatile int calls;

static inline __attribute__((always_inline)) void inner(note_call *note, int middle, int outer)
{
    note(__LINE__, middle, outer);
    calls++;
}

static inline __attribute__((always_inline)) void middle(note_call *note, int outer)
{
    inner(note, __LINE__, outer);
    calls++;
}

static __attribute__((noinline)) void hidden(note_call *note)
{
    middle(note, __LINE__);
    calls++;
}

void __sample_internal(note_call *note)
{
    hidden(note);
    calls++;
}

void sample(note_call *note) __attribute__((weak, alias("__sample_internal")));

/* Three bytes of function, and then code that no symbol covers. */
__asm__(".pushsection .text\n"
        ".globl short_function\n"
        ".type short_function, @function\n"
        "short_function: .fill 3, 1, 0\n"
        ".size short_function, 3\n"
        ".fill 13, 1, 0\n"
        ".popsection\n");
