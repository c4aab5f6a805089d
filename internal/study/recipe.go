package study

import (
	"cmp"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/servebench/servebench/internal/recipes"
)

// recipeStart is how long a recipe's app has to answer. Most servers listen before their workers have loaded it.
const recipeStart = 2 * time.Minute

// recipeEntry is what a study file says of an app's recipe.
type recipeEntry struct {
	recipe, entry, server string
	settings              map[string]string
}

// OnServer is the app as a project's recipe starts it. What the user has said of it stays.
func (a App) OnServer(p *recipes.Project, server string, settings map[string]string) (App, error) {
	var old recipes.Start
	if a.Recipe != nil {
		old, _ = p.Start(a.Recipe.Server, a.Recipe.Settings) // it has been made before
	}
	start, err := p.Start(server, settings)
	if err != nil {
		return a, err
	}
	replace := func(field *string, was, now string) {
		if *field == was {
			*field = now
		}
	}
	replace(&a.Build, old.Build, start.Build)
	replace(&a.Ready, old.Ready, start.Ready)
	replace(&a.Reload, old.Reload, start.Reload)
	a.Image = start.Image
	a.Recipe, a.Command, a.Dir, a.StartTimeout = &start.Launch, start.Command, p.Dir, cmp.Or(a.StartTimeout, recipeStart)
	a.Requires = append(slices.DeleteFunc(slices.Clone(a.Requires), func(name string) bool { return slices.Contains(old.Requires, name) }), start.Requires...)

	own := maps.Clone(a.Env)
	maps.DeleteFunc(own, func(name, value string) bool { return old.Env[name] == value && value != "" })
	maps.Copy(start.Env, own)
	a.Env, a.Speaks = start.Env, nil
	for _, name := range start.Speaks {
		link, err := ParseLink(name)
		if err != nil {
			return a, err
		}
		a.Speaks = append(a.Speaks, link)
	}
	return a, nil
}

// withRecipe reads the project that an app of a file names a recipe for.
func (r *reader) withRecipe(entry located[appEntry], app App) App {
	e := entry.value.recipeEntry
	if e.recipe == "" {
		if e.entry != "" || e.server != "" || len(e.settings) > 0 {
			r.failf(entry.at, "entry, server and settings are a recipe's; name one with the key recipe, or remove them")
		}
		return app
	}
	if app.Command+app.Image != "" || app.URL != "" || len(app.Speaks) > 0 {
		r.check(entry.at.get("recipe"), errors.New("a recipe has the command and the links; remove recipe, or command, url and speaks"))
	}
	if recipes.IsFile(e.recipe) && !filepath.IsAbs(e.recipe) {
		e.recipe = filepath.Join(cmp.Or(r.dir, "."), e.recipe)
	}
	recipe, err := recipes.Load(e.recipe)
	if r.check(entry.at.get("recipe"), err); r.err != nil {
		return app
	}
	p, err := recipes.Open(cmp.Or(app.Dir, r.dir, "."), []*recipes.Recipe{recipe}, e.entry)
	if r.check(entry.at.get("recipe"), err); r.err != nil {
		return app
	}
	app, err = app.OnServer(p, cmp.Or(e.server, recipe.Servers[0].Name), e.settings)
	r.check(entry.at, err)
	return app
}
