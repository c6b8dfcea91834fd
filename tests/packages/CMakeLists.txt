heddle_pytest(packages)
