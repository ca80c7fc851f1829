import java.util.Arrays;
import java.util.zip.Deflater;

/**
 * A server that compresses each reply and forgets to end the Deflater. A collection would free them,
 * but its heap is roomy, so there is none. The argument is the size of a request in bytes.
 */
public final class Replies {
    static volatile byte[] request;

    static byte[] compress(byte[] reply) {
        Deflater deflater = new Deflater();
        deflater.setInput(reply);
        deflater.finish();
        byte[] packed = new byte[reply.length];
        return Arrays.copyOf(packed, deflater.deflate(packed));
    }

    static void serve(int number, int requestBytes) {
        request = new byte[requestBytes];
        compress(("{\"order\": " + number + ", \"state\": \"shipped\"}").getBytes());
    }

    public static void main(String[] arguments) throws Exception {
        int number = 0;
        while (number < 2000) {
            serve(number++, 0);
        }
        System.out.println("ready leaked=" + number * (256L << 10));
        while (true) {
            serve(number++, Integer.parseInt(arguments[0]));
            Thread.sleep(50);
        }
    }
}
