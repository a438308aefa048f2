package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/aichat/aichat/mockserver/conformance"
	"github.com/aichat/aichat/profile"
)

// startFromLearnedFile checks the file of --learn before anything is sent. If it
// is a profile already, learning starts from it, so that what the user has added
// by hand is kept. Any other file is not overwritten.
func (c *conformCmd) startFromLearnedFile(e *env) error {
	if c.Learn == "" {
		return nil
	}
	if _, err := os.Stat(filepath.Dir(c.Learn)); err != nil {
		return fmt.Errorf("--learn: %w", err)
	}
	info, err := os.Stat(c.Learn)
	isNew := errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == 0 && !info.IsDir()
	given := c.Server.profilePath(e)
	if isNew {
		// AICHAT_PROFILE may already name the file that is about to be written.
		c.Server.ignoreProfile = given != "" && filepath.Clean(given) == filepath.Clean(c.Learn)
		return nil
	}
	if _, err := profile.Load(c.Learn); err != nil {
		return fmt.Errorf("--learn would overwrite a file that is not a valid profile: %w", err)
	}
	if given == "" {
		c.Server.Profile = c.Learn
		e.statusf("starting from the profile in %s", c.Learn)
	}
	return nil
}

// learn writes the profile before the report, which may be going to a closed pipe.
func (c *conformCmd) learn(ctx context.Context, e *env, config conformance.Config) error {
	learned, err := conformance.Learn(ctx, config)
	if learned == nil {
		return err
	}
	if learned.Profile != nil {
		err = writeProfile(c.Learn, learned.Profile)
	}
	if len(learned.Leftovers) > 0 {
		err = errors.Join(err, errLeftovers)
	}
	if err := errors.Join(err, c.print(ctx, e, learned)); err != nil {
		return err
	}
	e.statusf("wrote %s; conform --profile %[1]s shows what still differs", c.Learn)
	return nil
}

func writeProfile(path string, p *profile.Profile) error {
	data, err := p.MarshalJSON()
	if err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o666)
}
