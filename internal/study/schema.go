package study

import (
	"encoding/json"
	"maps"
	"reflect"
)

// schema is a piece of JSON Schema.
type schema = map[string]any

func anyOf(choices ...schema) schema { return schema{"anyOf": choices} }

func pattern(expression string) schema { return schema{"type": "string", "pattern": expression} }

// orPlaceholder lets an editor accept "{NAME}" where it expects another type.
func orPlaceholder(choices ...schema) schema {
	return anyOf(append(choices, placeholderSchema)...)
}

var placeholderSchema = pattern(`\{[A-Za-z_]\w*\}`)

// Schema returns the JSON Schema of a study file.
func Schema() ([]byte, error) {
	definitions := map[string]schema{
		"app": appShape.schema, "via": viaShape.schema, "service": serviceShape.schema,
		"request": requestShape.schema, "route": routeShape.schema, "step": stepShape.schema, "text": anyScalar, "placeholder": placeholderSchema,
	}
	for _, f := range planFields {
		definitions[f.key] = f.schema
	}
	root := referring(documentShape.schema, definitions)
	written := schema{}
	for name, definition := range definitions {
		written[name] = referring(definition, definitions)
	}
	maps.Copy(root, schema{
		"$schema":     "http://json-schema.org/draft-07/schema#",
		"title":       "servebench study file",
		"type":        "object",
		"required":    []string{"apps"},
		"definitions": written,
	})
	data, err := json.MarshalIndent(root, "", "  ")
	return append(data, '\n'), err
}

// referring copies s with a $ref in place of each part that has a definition.
func referring(s schema, definitions map[string]schema) schema {
	refer := func(part schema) schema {
		for name, definition := range definitions {
			if reflect.DeepEqual(part, definition) {
				return schema{"$ref": "#/definitions/" + name}
			}
		}
		return referring(part, definitions)
	}
	out := maps.Clone(s)
	for key, value := range s {
		switch value := value.(type) {
		case schema:
			out[key] = refer(value)
		case []schema:
			choices := make([]schema, len(value))
			for i, choice := range value {
				choices[i] = refer(choice)
			}
			out[key] = choices
		}
	}
	return out
}
