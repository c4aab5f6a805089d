login:
  - {path: /admin/login/, capture: {csrf: 'name="csrfmiddlewaretoken" value="([^"]+)"'}}
  - path: /admin/login/?next=/admin/
    headers: {Content-Type: application/x-www-form-urlencoded}
    body: csrfmiddlewaretoken={{csrf}}&username=admin&password=${ADMIN_PASSWORD}
routes:
  - {name: home, weight: 20, path: /admin/}
  - {name: list, weight: 20, path: "/admin/auth/user/?p={{int 1 3}}"}
  - {name: search, weight: 20, path: "/admin/auth/user/?q=user{{int 1 400}}"}
  - {name: edit, weight: 40, path: "/admin/auth/user/{{int 1 300}}/change/"}
