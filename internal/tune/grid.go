package tune

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/servebench/servebench/internal/programs"
	"github.com/servebench/servebench/internal/recipes"
	"github.com/servebench/servebench/internal/study"
)

// This file has what a recipe adds to a space: its servers, and their settings.

// largestGrid bounds the combinations of one server's settings, or of the user's knobs.
const largestGrid = 256

// project is nil unless the start has a recipe.
func (s *Space) project() *recipes.Project {
	if launch := s.group.Contenders[0].App.Recipe; launch != nil {
		return launch.Project()
	}
	return nil
}

func (s *Space) recipeNames() []string {
	if p := s.project(); p != nil {
		return append([]string{server}, slices.Sorted(maps.Keys(p.Settings))...)
	}
	return nil
}

// setInRecipe keeps the settings that a new server has too, and gives it a via that reaches it.
func (s *Space) setInRecipe(c study.Contender, name, value string) (_ study.Contender, err error) {
	p, on, settings := s.project(), c.App.Recipe.Server, maps.Clone(c.App.Recipe.Settings)
	if name == server {
		next, _ := p.Server(value) // OnServer says if there is none
		maps.DeleteFunc(settings, func(name, _ string) bool { return !slices.Contains(next.Settings, name) })
		on = value
	} else {
		settings[name] = value
	}
	if c.App, err = c.App.OnServer(p, on, settings); err != nil || slices.Contains(c.App.Links(), c.Link()) {
		return c, err
	}
	if old, proxy := programs.Via(c.Via.Kind); proxy != nil && c.Via.Kind != study.OwnConf {
		for _, via := range proxy.Vias {
			if slices.Contains(c.App.Links(), via.Link) {
				c.Via, err = s.relink(c.Via, via.Name)
				// What the old kind implied, the new one has to be told.
				c.Via.Settings.TLS = c.Via.Settings.TLS || old.TLS
				return c, err
			}
		}
	}
	return c, fmt.Errorf("%s cannot reach %s", c.Via.Name, on)
}

// replicaMemory is what one replica may take, by its limit and its share of the goal's cap, or 0.
func (s *Space) replicaMemory() int64 {
	limits := s.start.Limits
	if s.goal == nil || s.goal.Memory == 0 {
		return limits.Memory
	}
	share := s.goal.Memory / int64(limits.Copies())
	return min(share, cmp.Or(limits.Memory, share))
}

// recipeDimensions are the server, and every setting that some server has.
func (s *Space) recipeDimensions(at site) (all []dimension, _ error) {
	p := s.project()
	if p == nil {
		return nil, nil
	}
	launch, on := s.start.App.Recipe, recipes.Machine{Cores: s.start.Limits.Threads(at.cores), Memory: s.replicaMemory()}
	all = []dimension{{name: server, start: launch.Server, values: p.ServerNames()}}
	if len(s.servers) > 0 {
		all[0].values = s.servers
	}
	for _, name := range s.recipeNames()[1:] {
		values, err := p.Values(name, on)
		if err != nil {
			return nil, err
		}
		all = append(all, dimension{name: name, start: cmp.Or(launch.Settings[name], p.Settings[name].Default), values: values, together: p.Settings[name].Together, open: true})
	}
	return all, nil
}

// candidates has, for each server, every combination of the settings that go together. The most telling come first, and then the other single changes.
func (s *Space) candidates(at site) (grid []changes, dimensions []dimension, err error) {
	if dimensions, err = s.dimensions(at); err != nil {
		return nil, nil, err
	}
	bases := []changes{{}}
	if i := slices.IndexFunc(dimensions, func(d dimension) bool { return d.name == server }); i >= 0 {
		bases = nil
		for _, name := range dimensions[i].values {
			bases = append(bases, changes{}.with(dimensions[i], name))
		}
	}
	var all []point
	for _, base := range bases {
		points := s.combinations(base, dimensions)
		for rank, p := range points {
			all = append(all, point{p.changes, rank})
		}
	}
	for _, d := range dimensions {
		for rank, value := range d.values {
			if !d.together && d.name != server {
				all = append(all, point{changes{}.with(d, value), rank})
			}
		}
	}
	slices.SortStableFunc(all, byRank)
	for _, p := range all {
		grid = append(grid, p.changes)
	}
	return grid, dimensions, nil
}

// point is a candidate. The lower its rank, the more it tells.
type point struct {
	changes changes
	rank    int
}

func byRank(a, b point) int { return a.rank - b.rank }

func (s *Space) combinations(base changes, dimensions []dimension) []point {
	points := []point{{changes: base}}
	for _, d := range dimensions {
		if !d.together || !s.takes(base, d) {
			continue
		}
		var more []point
		for rank, value := range d.values {
			for _, p := range points {
				more = append(more, point{p.changes.with(d, value), p.rank + rank})
			}
		}
		slices.SortStableFunc(more, byRank)
		points = more[:min(len(more), largestGrid)]
	}
	return points
}

// takes is false for a setting that the candidate's server lacks.
func (s *Space) takes(c changes, d dimension) bool {
	if !slices.Contains(s.recipeNames(), d.name) {
		return true
	}
	on, _ := s.project().Server(cmp.Or(c[server], s.start.App.Recipe.Server)) // it is one of the recipe's
	return slices.Contains(on.Settings, d.name)
}
