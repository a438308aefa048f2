package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
)

const version = "48.1.0"

// packages maps each npm package to the SHA-256 of its archive.
var packages = map[string]string{
	"cldr-core":         "84b9c377145332ac2eea51600f5c7212e620fd0f1723f19399c7455bc6e3d831",
	"cldr-numbers-full": "a9309bf36ee1842c00a453d428d213856796eb2a826b9d822ebae0584c1505a6",
	"cldr-dates-full":   "a3d058f4e63e8ac8f1a1a036c0f6ef81c2d963fdf1563a834d7cee647a6e4715",
}

// source holds the files of all packages by their path within the package.
type source map[string][]byte

func fetch() (source, error) {
	dir, err := os.MkdirTemp("", "cldr")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)

	src := source{}
	for name, sum := range packages {
		npm := exec.Command("npm", "pack", "--loglevel=error", name+"@"+version)
		npm.Dir, npm.Stderr = dir, os.Stderr
		if err := npm.Run(); err != nil {
			return nil, fmt.Errorf("npm pack %s: %w", name, err)
		}
		archive, err := os.ReadFile(filepath.Join(dir, name+"-"+version+".tgz"))
		if err != nil {
			return nil, err
		}
		if got := fmt.Sprintf("%x", sha256.Sum256(archive)); got != sum {
			return nil, fmt.Errorf("%s has SHA-256 %s, want %s", name, got, sum)
		}
		if err := src.unpack(archive); err != nil {
			return nil, fmt.Errorf("unpack %s: %w", name, err)
		}
	}
	return src, nil
}

func (s source) unpack(archive []byte) error {
	unzipped, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		return err
	}
	files := tar.NewReader(unzipped)
	for {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		switch path.Base(header.Name) {
		case "ca-generic.json", "dateFields.json", "timeZoneNames.json": // large and not needed
			continue
		}
		if s[strings.TrimPrefix(header.Name, "package/")], err = io.ReadAll(files); err != nil {
			return err
		}
	}
}

// read decodes the value that keys lead to in a JSON file. The archives are
// pinned, so a failure is a mistake in this program, and read panics.
func read[T any](s source, file string, keys ...string) T {
	raw := json.RawMessage(s[file])
	for _, key := range keys {
		raw = decode[map[string]json.RawMessage](raw)[key]
	}
	if raw == nil {
		panic(fmt.Sprintf("%s has no %v", file, keys))
	}
	return decode[T](raw)
}

func decode[T any](raw json.RawMessage) (value T) {
	if err := json.Unmarshal(raw, &value); err != nil {
		panic(err)
	}
	return value
}
