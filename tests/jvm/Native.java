import java.util.Map;
import java.util.TreeMap;

/** Leaks through JNI, and keeps the JVM's own stack trace for each leak. */
public final class Native {
    private static final Map<Integer, String> traces = new TreeMap<>();

    /** Both do nothing for a size of 0, so that callers can get hot first. */
    public static native void leak(int size);

    static native void map(int size);

    static native void callBack(Runnable task);

    /** Called from C, just before it leaks. */
    private static synchronized void record(int size) {
        StringBuilder text = new StringBuilder();
        StackTraceElement[] frames = new Throwable().getStackTrace();
        for (int i = 1; i < frames.length; i++) {
            StackTraceElement frame = frames[i];
            text.append(i > 1 ? "," : "").append(frame.getClassName()).append('.');
            text.append(frame.getMethodName()).append(':').append(frame.getFileName()).append(':');
            text.append(Math.max(frame.getLineNumber(), 0));
        }
        traces.put(size, text.toString());
    }

    /** " SIZE=FUNCTION:FILE:LINE,..." for each leak. */
    static synchronized String facts() {
        StringBuilder text = new StringBuilder();
        for (Map.Entry<Integer, String> trace : traces.entrySet()) {
            text.append(' ').append(trace.getKey()).append('=').append(trace.getValue());
        }
        return text.toString();
    }
}
