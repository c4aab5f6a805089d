package load

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
	"slices"
)

// Traffic makes a Config's targets the routes of a mix on one server: each
// request takes a route by its weight, and has its {{...}} filled in.
//
// A request's route, its sample and its random values follow from Seed and its
// position in the sequence alone. So two generators send the same mix from the
// same position. Only {{seq}} and {{uuid}} never repeat.
type Traffic struct {
	Seed int64
	// Position is that of the first request, and of the one that [Fetch] sends.
	Position int64
	// Data has the tables that {{NAME.COLUMN}} reads.
	Data map[string]Table `json:",omitempty"`

	// Login is what [LogIn] sends, and Users are what it gave. Each connection is
	// one virtual user, numbered from FirstUser. Where Users are fewer, they are taken in turn.
	Login     []Step `json:",omitempty"`
	Users     []User `json:",omitempty"`
	FirstUser int

	// {{seq}} counts from FirstSeq, across all generators of this process. Several
	// processes stay apart by each being another Part, from 0, of the same Parts.
	// Each part also has its own stretch of the sequence.
	FirstSeq    int64
	Part, Parts int
}

// Table is rows of values under named columns.
type Table struct {
	Columns []string
	Rows    [][]string
}

// Sample is one recorded request of a route. It is sent as it is: nothing in it is filled in.
type Sample struct {
	Path string
	// Header adds to the route's own, which come first where both name one.
	Header []Header `json:",omitempty"`
	Body   []byte   `json:",omitempty"`
}

// Draw names one request of a mix, which [Fetch] repeats given the same
// [Traffic.Position] and [Traffic.FirstUser].
type Draw struct {
	Position int64
	User     int
	// Target is the index of its route.
	Target int
}

// partLength is the stretch of the sequence that each part has.
const partLength = 1 << 48

func (t *Traffic) check(targets []Target) error {
	if t == nil {
		if slices.ContainsFunc(targets, func(t Target) bool { return t.Weight != 0 || len(t.Samples) > 0 }) {
			return errors.New("weights and samples are for a mix: set Config.Traffic")
		}
		return nil
	}
	if t.Position < 0 || t.FirstUser < 0 || t.Part < 0 || t.Part >= max(1, t.Parts) || t.Parts > math.MaxInt64/partLength {
		return errors.New("the traffic's position, first user or part is out of range: count each from 0")
	}
	for _, target := range targets {
		if !(target.Weight >= 0 && target.Weight <= maxWeight) {
			return fmt.Errorf("a weight of %g: give one above 0, and at most %g", target.Weight, maxWeight)
		}
	}
	return nil
}

const maxWeight = 1e15

// user is the virtual user of a connection.
func (t *Traffic) user(number int) User {
	if len(t.Users) == 0 {
		return User{Number: number}
	}
	return t.Users[number%len(t.Users)]
}

// mix gives each position its route.
//
// Independent draws would miss a small weight by percents for a long time. A fixed
// rota would be exact, but a burst that ends by time ends after a slow route more
// often than after a quick one, and would so hold too many of those. So routes are
// dealt evenly into decks, and each deck is shuffled.
type mix struct {
	seed uint64
	// edges has where each route's share of the 64-bit numbers ends.
	edges  []uint64
	routes []int
}

const (
	deckBits = 10
	deckMask = 1<<deckBits - 1
	// golden is 2^64 over the golden ratio, whose multiples spread most evenly.
	golden = 0x9e3779b97f4a7c15
)

// newMix deals only the targets with those indexes, or all if there are none.
func newMix(seed int64, targets []Target, only []int) mix {
	m := mix{seed: scramble(uint64(seed))}
	var total, sum float64
	for i, t := range targets {
		if len(only) == 0 || slices.Contains(only, i) {
			m.routes, total = append(m.routes, i), total+t.weight()
		}
	}
	for _, i := range m.routes[:len(m.routes)-1] {
		sum += targets[i].weight()
		m.edges = append(m.edges, uint64(min(sum/total, 1-0x1p-53)*0x1p64))
	}
	return m
}

func (t Target) weight() float64 {
	if t.Weight == 0 {
		return 1
	}
	return t.Weight
}

func (m *mix) route(position int64) int {
	deck, card := uint64(position)>>deckBits, uint64(position)&deckMask
	key := scramble(m.seed ^ deck)
	// Each round of this Feistel network can be undone, so every card comes once.
	const half, halfMask = deckBits / 2, 1<<(deckBits/2) - 1
	left, right := card>>half, card&halfMask
	for range 4 {
		key += golden
		left, right = right, left^scramble(key^right)&halfMask
	}
	route, _ := slices.BinarySearch(m.edges, (deck<<deckBits|left<<half|right)*golden+m.seed)
	return m.routes[route]
}

// scramble is the output function of SplitMix64.
func scramble(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// chance is the random numbers of one request.
type chance uint64

func chanceAt(seed, position int64) chance {
	return chance(scramble(scramble(uint64(seed)+golden) + uint64(position)))
}

// below is a number from 0 to n-1. The same salt gives the same choice again.
func (c chance) below(n, salt uint64) uint64 {
	high, _ := bits.Mul64(scramble(uint64(c)+salt*golden), n)
	return high
}

func (c chance) sample(samples []Sample) int { return int(c.below(uint64(len(samples)), 0)) }
