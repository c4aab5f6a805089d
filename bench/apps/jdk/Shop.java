import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.util.Comparator;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** A page of a catalogue from the JDK alone. Streams and formatting gain much from the second compiler. */
public final class Shop {
    private record Item(int id, String name, int cents) {}

    private static final List<Item> ITEMS =
            IntStream.range(0, 400).mapToObj(id -> new Item(id, "Item " + id, 100 + id * 7919 % 9900)).toList();

    private Shop() {}

    private static String json(Item item) {
        return String.format("{\"id\":%d,\"name\":\"%s\",\"cents\":%d}", item.id(), item.name(), item.cents());
    }

    private static void cheapest(HttpExchange exchange) throws IOException {
        byte[] body = ITEMS.stream()
                .filter(item -> item.id() % 2 == 0)
                .sorted(Comparator.comparingInt(Item::cents))
                .limit(50)
                .map(Shop::json)
                .collect(Collectors.joining(",", "[", "]"))
                .getBytes(StandardCharsets.UTF_8);
        try (exchange) {
            exchange.getResponseHeaders().set("Content-Type", "application/json");
            exchange.sendResponseHeaders(200, body.length);
            exchange.getResponseBody().write(body);
        }
    }

    public static void main(String[] args) throws IOException {
        // The head and the body are written apart, so with Nagle's algorithm each reply waits for a delayed ACK.
        System.setProperty("sun.net.httpserver.nodelay", "true");
        int port = Integer.parseInt(System.getenv("PORT"));
        HttpServer server = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), port), 1024);
        server.createContext("/", Shop::cheapest);
        server.start();
    }
}
