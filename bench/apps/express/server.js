// A page of a catalogue as JSON, from Express.
import express from "express";

/** @typedef {{id: number, name: string, category: string, cents: number}} Item */

const categories = ["books", "games", "tools", "music"];

/** @type {Item[]} */
const items = Array.from({ length: 200 }, (_, id) => ({
  id,
  name: `Item ${id}`,
  category: categories[id % categories.length],
  cents: 100 + ((id * 7919) % 9900),
}));

/**
 * Answers with the cheapest items of a category.
 * @param {import("express").Request} request
 * @param {import("express").Response} response
 * @returns {void}
 */
function cheapest(request, response) {
  const category = String(request.query.category ?? "books");
  const page = items
    .filter((item) => item.category === category)
    .sort((a, b) => a.cents - b.cents)
    .slice(0, 20)
    .map((item) => ({ id: item.id, name: item.name, price: (item.cents / 100).toFixed(2) }));
  response.json({ category, items: page });
}

express().use(express.json()).get("/", cheapest).listen(Number(process.env.PORT), "127.0.0.1");
