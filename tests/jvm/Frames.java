import java.io.DataInputStream;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.util.function.IntConsumer;

/** Leaks from under every kind of Java frame. It needs -Xbatch, so that what is hot is compiled. */
public final class Frames {
    private static final int HOT = 30000;

    static class Shape {
        int sides() {
            return 0;
        }
    }

    static final class Square extends Shape {
        @Override
        int sides() {
            return 4;
        }
    }

    /** Loaded again and again under other names of the same length. */
    public static final class Plugin00 implements IntConsumer {
        @Override
        public void accept(int size) {
            Native.leak(size);
        }
    }

    static final class Loader extends ClassLoader {
        IntConsumer load(int number) throws Exception {
            String name = "Frames$Plugin" + number;
            byte[] bytes;
            try (InputStream file = Frames.class.getResourceAsStream("Frames$Plugin00.class")) {
                bytes = new byte[file.available()];
                new DataInputStream(file).readFully(bytes);
            }
            bytes = new String(bytes, StandardCharsets.ISO_8859_1).replace("Frames$Plugin00", name)
                    .getBytes(StandardCharsets.ISO_8859_1);
            return (IntConsumer) defineClass(name, bytes, 0, bytes.length).getConstructor()
                    .newInstance();
        }
    }

    static void inner(int size) {
        Native.leak(size);
    }

    static void middle(int size) {
        inner(size);
    }

    static void outer(int size) {
        middle(size);
    }

    static void descend(int depth, int size) {
        if (depth == 0) {
            Native.leak(size);
        } else {
            descend(depth - 1, size);
        }
    }

    /** Compiled on the assumption that Shape has no subclass. */
    static int trusting(Shape shape, Runnable task) {
        calling(task);
        return shape.sides();
    }

    static void calling(Runnable task) {
        Native.callBack(task);
    }

    static void deoptimised(int size) {
        Shape shape = new Shape();
        for (int i = 0; i < HOT; i++) {
            trusting(shape, null);
        }
        trusting(shape, new Runnable() {
            @Override
            public void run() {
                try {
                    Class.forName("Frames$Square");
                } catch (ClassNotFoundException error) {
                    throw new AssertionError(error);
                }
                Native.leak(size);
            }
        });
    }

    static void mixed() throws Exception {
        outer(100001);
        outer(100002);
        Native.map(28 * 4096);
        descend(200, 100003);
        deoptimised(100004);
        for (int i = 0; i < HOT; i++) {
            outer(0);
        }
        outer(100005);
        Thread thread = new Thread(new Runnable() {
            @Override
            public void run() {
                outer(100006);
            }
        });
        thread.start();
        thread.join();
    }

    static void runPlugin(int number) throws Exception {
        IntConsumer plugin = new Loader().load(number);
        for (int i = 0; number >= 20 && i < 1000; i++) {
            plugin.accept(0);
        }
        plugin.accept(200000 + number);
        Steps.checkpoint("loaded");
    }

    /** Each class takes the place of the one before, in metaspace and then in the code cache too. */
    static void unloading() throws Exception {
        for (int number = 14; number < 30; number++) {
            runPlugin(number);
            for (int i = 0; i < 3; i++) {
                System.gc();
            }
        }
    }

    static void virtual() throws Exception {
        Runnable task = new Runnable() {
            @Override
            public void run() {
                outer(300001);
                Thread.yield();
                outer(300002);
            }
        };
        ((Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, task))
                .join();
    }

    public static void main(String[] arguments) throws Exception {
        System.load(arguments[0]);
        Steps.checkpoint("ready");
        switch (arguments[1]) {
        case "mixed":
            mixed();
            break;
        case "unloading":
            unloading();
            break;
        default:
            virtual();
        }
        Steps.checkpoint("done" + Native.facts());
    }
}
