// Package browser tests the terminal's page in headless Chromium. It is a module
// of its own, so that the SDK does not depend on a browser driver.
package browser
