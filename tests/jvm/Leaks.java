import java.io.File;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.zip.Deflater;
import java.util.zip.Inflater;

/** The usual ways in which a Java program outgrows its heap. */
public final class Leaks {
    private static final List<Object> kept = new ArrayList<>();

    /** The agent in libagent.c leaks through JVMTI, and returns the bytes that it holds. */
    private static native long provokeAgent();

    private static native long agentUsableBytes();

    static void buffer(int size) {
        kept.add(ByteBuffer.allocateDirect(size));
    }

    static void inflate() {
        kept.add(new Inflater());
    }

    static void deflate() {
        kept.add(new Deflater());
    }

    static void deflateAndEnd() {
        new Deflater().end();
    }

    static void startThreads(int count) throws InterruptedException {
        CountDownLatch started = new CountDownLatch(count);
        for (int i = 0; i < count; i++) {
            Thread thread = new Thread(null, () -> {
                started.countDown();
                try {
                    Thread.sleep(Long.MAX_VALUE);
                } catch (InterruptedException error) {
                    throw new AssertionError(error);
                }
            }, (i == 0 ? "a-thread-with-\u4e16\u754c-" : "a-thread-with-a-long-name-") + i, 768 << 10);
            thread.setDaemon(true);
            thread.start();
        }
        started.await();
    }

    /** The arguments are the JNI library, which it deletes, and the size of a direct buffer. */
    public static void main(String[] arguments) throws Exception {
        System.load(arguments[0]);
        new File(arguments[0]).delete();
        startThreads(8);
        Steps.checkpoint("ready");

        buffer(Integer.parseInt(arguments[1]));
        for (int i = 0; i < 7; i++) {
            inflate();
            deflate();
            deflateAndEnd();
        }
        Native.leak(700001);
        Native.map(300 * 4096);
        Steps.checkpoint("done agent=" + provokeAgent());
        Steps.checkpoint("measured usable=" + agentUsableBytes());
    }
}
