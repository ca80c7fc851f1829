import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;

/** Java's side of the checkpoints in tests/programs/steps.h. */
final class Steps {
    static void checkpoint(String line) {
        try {
            System.out.println(line + " pid=" + new File("/proc/self").getCanonicalFile().getName());
            if (System.in.read() < 0) {
                System.exit(0);
            }
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }
}
