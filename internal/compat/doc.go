// Package compat has no code. Its tests hold this checkout to what was
// released: a program written against a release keeps working, and its saved
// runs and study files open whole.
//
// Everything in testdata comes from a released binary or its source. Add to it
// at a release; never change or refresh what is there.
package compat
