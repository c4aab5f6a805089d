package main

import (
	"log"

	"github.com/gofiber/fiber/v3"
)

func main() {
	app := fiber.New()
	app.Get("/", func(c fiber.Ctx) error {
		c.Set("Content-Type", "text/plain")
		return nil
	})
	log.Fatal(app.Listener(listen(), fiber.ListenConfig{DisableStartupMessage: true}))
}
