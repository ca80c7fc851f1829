import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.InetSocketAddress;
import java.net.Proxy;
import java.net.URL;
import java.util.Map;
import java.util.TreeMap;

/** A steady workload: an HTTP server and its client. The argument is the requests in one step. */
public final class Service {
    static void answer(HttpExchange exchange) throws IOException {
        Map<String, Integer> stock = new TreeMap<>();
        for (int i = 0; i < 200; i++) {
            stock.put(exchange.getRequestURI().getPath() + "/item" + i, i);
        }
        byte[] reply = stock.toString().getBytes();
        exchange.sendResponseHeaders(200, reply.length);
        try (OutputStream body = exchange.getResponseBody()) {
            body.write(reply);
        }
    }

    public static void main(String[] arguments) throws Exception {
        System.setProperty("sun.net.httpserver.nodelay", "true");
        HttpServer server = HttpServer.create(new InetSocketAddress("127.0.0.1", 0), 0);
        server.createContext("/", Service::answer);
        server.start();
        byte[] buffer = new byte[8192];
        Steps.checkpoint("ready");
        while (true) {
            long bytes = 0;
            for (int i = 0; i < Integer.parseInt(arguments[0]); i++) {
                URL url = new URL("http", "127.0.0.1", server.getAddress().getPort(), "/shop" + i);
                try (InputStream body = url.openConnection(Proxy.NO_PROXY).getInputStream()) {
                    for (int got; (got = body.read(buffer)) > 0;) {
                        bytes += got;
                    }
                }
            }
            Steps.checkpoint("done bytes=" + bytes);
        }
    }
}
