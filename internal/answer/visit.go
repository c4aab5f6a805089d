package answer

import "github.com/servebench/servebench/load"

// Visit is how one request of one logged-in user was answered, time and again, beside a stranger's.
type Visit struct {
	// Of the user's Requests, AsStranger got an answer like the stranger's.
	Requests, AsStranger int
	// strangers counts the stranger's own answers, and odd those that were unlike the rest.
	strangers, odd int
}

// NewVisit takes the stranger's responses, which all have one status, and the user's.
func NewVisit(strangers, users []*load.Response) Visit {
	if len(strangers) == 0 {
		return Visit{}
	}
	known := New(strangers, false)
	alike := func(responses []*load.Response) (n int) {
		for _, response := range responses {
			if response.Status < 400 && known.accepts(newSample(response)) {
				n++
			}
		}
		return n
	}
	v := Visit{AsStranger: alike(users), strangers: len(strangers), odd: len(strangers) - alike(strangers)}
	for _, response := range users {
		if response.Status < 400 {
			v.Requests++
		}
	}
	return v
}

// Mixed says that the user was answered both ways, as when only one of several processes has the session.
func (v Visit) Mixed() bool {
	return v.AsStranger < v.Requests && v.AsStranger > 0 && 8*v.AsStranger >= v.Requests
}

// SurelyMixed says that this is not a public page that varies by chance.
func (v Visit) SurelyMixed() bool {
	return v.Mixed() && tooMany(v.Requests-v.AsStranger, v.Requests, v.odd, v.strangers)
}

// WorseThan says that this user was surely answered as a stranger more often than that of the other visit.
func (v Visit) WorseThan(other Visit) bool {
	return v.Requests > 0 && other.Requests > 0 && (tooMany(v.AsStranger, v.Requests, other.AsStranger, other.Requests) ||
		tooMany(other.Requests-other.AsStranger, other.Requests, v.Requests-v.AsStranger, v.Requests))
}
