package shop;

import java.math.BigDecimal;
import java.util.Comparator;
import java.util.List;
import java.util.stream.IntStream;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;

/** A page of a catalogue as JSON, from Spring Boot. */
@SpringBootApplication
@RestController
public class Shop {
    record Item(int id, String name, String category, BigDecimal price) {}

    record Page(String category, List<Item> items) {}

    private static final List<String> CATEGORIES = List.of("books", "games", "tools", "music");
    private static final List<Item> ITEMS = IntStream.range(0, 200).mapToObj(Shop::item).toList();

    private static Item item(int id) {
        String category = CATEGORIES.get(id % CATEGORIES.size());
        return new Item(id, "Item " + id, category, BigDecimal.valueOf(100 + id * 7919 % 9900, 2));
    }

    @GetMapping("/")
    Page cheapest(@RequestParam(defaultValue = "books") String category) {
        return new Page(category, ITEMS.stream()
                .filter(item -> item.category().equals(category))
                .sorted(Comparator.comparing(Item::price))
                .limit(20)
                .toList());
    }

    public static void main(String[] args) {
        SpringApplication.run(Shop.class, args);
    }
}
