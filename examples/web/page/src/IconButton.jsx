export function IconButton({ icon: Icon, label, className = "", ...props }) {
  return (
    <button type="button" className={`icon ${className}`} aria-label={label} title={label} {...props}>
      <Icon size={17} aria-hidden />
    </button>
  );
}
