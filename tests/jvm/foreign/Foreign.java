import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;

/** Leaks through java.lang.foreign. It needs JDK 22 or later, and so is run from its source. */
public final class Foreign {
    static final Linker LINKER = Linker.nativeLinker();
    static final MethodHandle MALLOC = find("malloc", FunctionDescriptor.of(JAVA_LONG, JAVA_LONG));
    static final MethodHandle QSORT =
            find("qsort", FunctionDescriptor.ofVoid(ADDRESS, JAVA_LONG, JAVA_LONG, ADDRESS));

    static MethodHandle find(String name, FunctionDescriptor type) {
        return LINKER.downcallHandle(LINKER.defaultLookup().findOrThrow(name), type);
    }

    static int compare(long left, long right) {
        try {
            return Long.signum((long) MALLOC.invokeExact(500002L));
        } catch (Throwable error) {
            throw new AssertionError(error);
        }
    }

    public static void main(String[] arguments) throws Throwable {
        FunctionDescriptor type = FunctionDescriptor.of(JAVA_INT, JAVA_LONG, JAVA_LONG);
        MemorySegment compare = LINKER.upcallStub(
                MethodHandles.lookup().findStatic(Foreign.class, "compare", type.toMethodType()),
                type, Arena.global());
        System.out.println("ready");
        System.in.read();
        QSORT.invokeExact(Arena.global().allocate(500000), 2L, 8L, compare);
        System.out.println("done");
        System.in.read();
    }
}
